//! Text from the GPU: a panic's message, or what a kernel prints.
//!
//! Formatting is slow to compile for a GPU, so where it can, a kernel sends a message's template and
//! values, and the host formats them. A message is a series of [`Piece`]s:
//!
//! ```text
//! message  = (Constant | Text* | Template argument*) End
//! argument = Scalar | Str Text* End | Nested message
//! ```

use core::sync::atomic::AtomicU64;

/// Pieces from any number of threads. `capacity` of them follow it in memory.
#[repr(C)]
pub struct Log {
    /// The pieces that threads have tried to write, which may be more than fit.
    pub cursor: AtomicU64,
    /// The pieces that fit.
    pub capacity: u64,
}

/// One part of a message.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Piece {
    /// The same in each piece of a message: the index of its first.
    pub message: u32,
    /// A [`Head`], as bits.
    pub head: u32,
    /// What the head says that it is.
    pub payload: [u64; 2],
}

/// Defines an enum whose values can be listed, named and found by number.
macro_rules! listed {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, non_camel_case_types)]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            /// The value whose discriminant is `number`.
            pub fn from_number(number: u8) -> Option<Self> {
                [$(Self::$variant),*].get(usize::from(number)).copied()
            }

            /// The value that is spelt `name`.
            pub fn from_name(name: &str) -> Option<Self> {
                [$((stringify!($variant), Self::$variant)),*].iter().find(|it| it.0 == name).map(|it| it.1)
            }
        }
    };
}

listed! {
    /// What a piece holds.
    PieceKind {
        /// Starts a message for standard output.
        Stdout,
        /// Starts a message for standard error.
        Stderr,
        /// The address and length of text among the module's constants.
        Constant,
        /// Up to 16 bytes of text. The head's detail is their number.
        Text,
        /// The address and length of a `format_args!` template. The detail counts its arguments.
        Template,
        /// A value. The detail is its [`Scalar`] type.
        Scalar,
        /// Starts a string argument.
        Str,
        /// Starts an argument that is itself a message.
        Nested,
        End,
    }
}

listed! {
    /// A type that the host can format.
    Scalar { u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, bool, char }
}

listed! {
    /// One of the traits of `core::fmt`.
    Style { Display, Debug, LowerExp, UpperExp, LowerHex, UpperHex, Binary, Octal }
}

impl Scalar {
    /// Its size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::u8 | Self::i8 | Self::bool => 1,
            Self::u16 | Self::i16 => 2,
            Self::u32 | Self::i32 | Self::f32 | Self::char => 4,
            Self::u64 | Self::i64 | Self::usize | Self::isize | Self::f64 => 8,
            Self::u128 | Self::i128 => 16,
        }
    }
}

/// Says what a piece holds.
#[derive(Clone, Copy)]
pub struct Head {
    /// Its kind.
    pub kind: PieceKind,
    /// How an argument is formatted.
    pub style: Style,
    /// Its meaning depends on the kind.
    pub detail: u16,
}

impl Head {
    /// A head with no style or detail.
    #[inline(always)]
    pub const fn of(kind: PieceKind) -> Self {
        Self { kind, style: Style::Display, detail: 0 }
    }

    /// Its form in a [`Piece`].
    #[inline(always)]
    pub const fn to_bits(self) -> u32 {
        self.kind as u32 | (self.style as u32) << 8 | (self.detail as u32) << 16
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u32) -> Option<Self> {
        let (kind, style) =
            (PieceKind::from_number(bits as u8)?, Style::from_number((bits >> 8) as u8)?);
        Some(Self { kind, style, detail: (bits >> 16) as u16 })
    }
}

/// A float inside text that the GPU formatted. It travels as [`FLOAT_MARK`], then its fields in
/// order, each as 16 hexadecimal digits.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FloatToken {
    /// A [`Head`] with the float's type and style.
    pub head: u64,
    /// The float's bits.
    pub bits: u64,
    /// `u64::MAX` if there is none.
    pub precision: u64,
    /// 0 if there is none.
    pub width: u64,
    /// The character to pad with.
    pub fill: u64,
    /// `'<'`, `'^'` or `'>'`; or `'0'`, to pad with zeros after the sign.
    pub align: u64,
    /// 1 if a positive value has a sign.
    pub plus: u64,
}

/// A noncharacter, which Unicode reserves for such uses.
pub const FLOAT_MARK: &str = "\u{10FFFF}";

impl FloatToken {
    /// The number of fields.
    pub const WORDS: usize = size_of::<Self>() / size_of::<u64>();

    /// Its fields in order.
    #[inline(always)]
    pub fn to_words(self) -> [u64; Self::WORDS] {
        [self.head, self.bits, self.precision, self.width, self.fill, self.align, self.plus]
    }

    /// The inverse of [`to_words`](Self::to_words).
    pub fn from_words(
        [head, bits, precision, width, fill, align, plus]: [u64; Self::WORDS],
    ) -> Self {
        Self { head, bits, precision, width, fill, align, plus }
    }
}

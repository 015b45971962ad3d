//! The GPUs that code is built for.

use core::fmt;

/// A GPU generation, such as 9.0 for Hopper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ComputeCapability {
    /// The number before the point.
    pub major: u32,
    /// The number after the point.
    pub minor: u32,
}

impl ComputeCapability {
    /// The oldest generation that kernels are built for.
    pub const BASELINE: Self = Target::BASELINE.generation();
}

impl fmt::Display for ComputeCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.major, self.minor)
    }
}

/// Each target's name and generation, and the PTX version that we write for it, both in tenths.
const TARGETS: [(&str, u32, u32); 14] = [
    ("sm_75", 75, 74),
    ("sm_80", 80, 74),
    ("sm_86", 86, 74),
    ("sm_87", 87, 74),
    ("sm_89", 89, 78),
    ("sm_90", 90, 80),
    ("sm_90a", 90, 80),
    ("sm_100", 100, 86),
    ("sm_100a", 100, 86),
    ("sm_103a", 103, 88),
    ("sm_110a", 110, 90),
    ("sm_120", 120, 87),
    ("sm_120a", 120, 87),
    ("sm_121a", 121, 88),
];

/// A set of instructions. Code for one runs on later generations too, unless its name ends in `a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Target(u8);

impl Target {
    /// What a kernel is built for unless it needs more.
    pub const BASELINE: Self = Self::numbered(0);
    /// Ampere.
    pub const SM_80: Self = Self::numbered(1);
    /// Hopper.
    pub const SM_90: Self = Self::numbered(5);
    /// Hopper, with the instructions that only it has.
    pub const SM_90A: Self = Self::numbered(6);
    /// Blackwell's first.
    pub const SM_100: Self = Self::numbered(7);

    /// The one with this [`number`](Self::number).
    pub const fn numbered(number: u8) -> Self {
        Self(number)
    }

    /// Its place among [`all`](Self::all).
    pub const fn number(self) -> u8 {
        self.0
    }

    /// Every target, lowest first.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..TARGETS.len() as u8).map(Self)
    }

    /// The one called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|target| target.name() == name)
    }

    /// Such as `sm_90a`.
    pub const fn name(self) -> &'static str {
        TARGETS[self.0 as usize].0
    }

    /// The first generation that runs it.
    pub const fn generation(self) -> ComputeCapability {
        let tenths = TARGETS[self.0 as usize].1;
        ComputeCapability { major: tenths / 10, minor: tenths % 10 }
    }

    /// In tenths.
    pub const fn ptx_version(self) -> u32 {
        TARGETS[self.0 as usize].2
    }

    /// Whether only its own generation runs it.
    pub fn is_exact(self) -> bool {
        self.name().ends_with('a')
    }

    /// Whether a GPU of this generation runs it.
    pub fn runs_on(self, gpu: ComputeCapability) -> bool {
        self.generation() == gpu || self.generation() < gpu && !self.is_exact()
    }

    /// Whether it has every instruction of `other`.
    pub fn includes(self, other: Self) -> bool {
        self == other || !other.is_exact() && other.runs_on(self.generation())
    }

    /// The most shared memory that PTX lets a kernel declare with a fixed size.
    pub fn max_static_shared_bytes(self) -> usize {
        if self == Self::SM_90A { crate::MAX_SHARED_BYTES } else { 48 << 10 }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Some targets, with a bit for each by its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Targets(pub u32);

impl Targets {
    /// Lowest first.
    pub fn iter(self) -> impl Iterator<Item = Target> {
        Target::all().filter(move |target| self.0 >> target.0 & 1 == 1)
    }
}

impl FromIterator<Target> for Targets {
    fn from_iter<I: IntoIterator<Item = Target>>(targets: I) -> Self {
        Self(targets.into_iter().fold(0, |bits, target| bits | 1 << target.0))
    }
}

//! ironwarp's procedural macros. Use them through the `ironwarp` crate.

mod calls;
mod embed;
mod foreign;
mod kernel;
mod kind;
mod launch;
mod parameter;
mod ptx;
mod spelling;
mod target;

use proc_macro::TokenStream;
use quote::quote;
use syn::parse_macro_input;

/// Makes a function a GPU kernel.
///
/// The function's name becomes a type with `grid`, `forall`, `auto`, `report` and `ptx`. The function may be
/// generic, and may call ordinary functions.
///
/// The attribute takes options, as in `#[kernel(fast_math = true)]`. The manual lists them in
/// `docs/kernels.md`, which comes with the `ironwarp` crate's source.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    let kernel = kernel::Kernel::parse(options.into(), function.into());
    kernel.map_or_else(syn::Error::into_compile_error, |kernel| kernel.expand()).into()
}

/// Lets a kernel take a struct whose fields are parameters, such as slices, outputs and values.
///
/// The struct has one lifetime, which the kernel must write, as in `scene: Scene<'_>`. The host passes its twin,
/// `SceneArgs`, in which each field is what a launch takes for it.
#[proc_macro_derive(Parameter)]
pub fn parameter(input: TokenStream) -> TokenStream {
    parameter::expand(&parse_macro_input!(input))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Declares device functions that CUDA C++, PTX or machine code defines.
///
/// It goes on an `unsafe extern "C"` block, whose functions kernels can then call.
///
/// | Option | Effect |
/// |---|---|
/// | `link = code` | A `foreign::Code` to link. It may be repeated. The expression may use `?`, and is evaluated when a kernel that needs it is loaded. |
/// | `nrt` | That code uses the heap, through `nrt.cuh`. |
///
/// A function may have `#[link_name = ".."]`, and `#[simulate(f)]` to give the function or closure
/// that the simulator calls in its place.
#[proc_macro_attribute]
pub fn foreign(options: TokenStream, block: TokenStream) -> TokenStream {
    foreign::expand(options.into(), block.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Launches a kernel: `launch!(kernel[grid, block, stream, shared_bytes](arguments))`.
///
/// The last two settings are optional, and a stream of `0` is this thread's default stream. With no
/// brackets, as in `launch!(kernel(arguments))`, the grid and the block are chosen to fit the outputs.
#[proc_macro]
pub fn launch(input: TokenStream) -> TokenStream {
    let launch = parse_macro_input!(input as launch::Launch);
    let (images, keep) = (embed::images(), embed::keep_images());
    quote!({ #images #keep #launch }).into()
}

/// Compiles the generic kernels that this crate launches, if it uses neither `#[kernel]` nor
/// `launch!`. Write it once, where an item may stand.
#[proc_macro]
pub fn enable(input: TokenStream) -> TokenStream {
    parse_macro_input!(input as syn::parse::Nothing);
    embed::images().into()
}

/// Inline PTX, for use in an `unsafe` block: `ptx!("popc.b32 {}, {};", out count, in word)`.
///
/// One or more lines of text come first. As in `format!`, `{}`, `{0}` and `{name}` stand for operands,
/// and `{{` and `}}` for braces. An operand may be named with `name =` before it.
///
/// | Operand | Stands for |
/// |---|---|
/// | `in value`, `out place`, `inout place` | A register that holds a number of 16, 32 or 64 bits, or a raw pointer. An array of those is a vector, in braces. |
/// | `const integer`, `str text` | The constant's own text, which may depend on generic parameters |
///
/// `options(..)` may give the least target, such as `sm_80`; the least PTX version, such as `ptx_8_3`;
/// and `pure`, if the outputs depend on the inputs alone and nothing else happens.
///
/// The simulator panics if it reaches one, so test `arch::on_gpu()` to give it another path.
///
/// # Safety
///
/// The instructions must write every output, change no input, and keep to Rust's rules for memory.
#[proc_macro]
pub fn ptx(input: TokenStream) -> TokenStream {
    parse_macro_input!(input as ptx::Ptx).expand(&quote!(::ironwarp::__private::ptx)).into()
}

/// [`ptx!`] for the device crate, which cannot name `ironwarp`.
#[doc(hidden)]
#[proc_macro]
pub fn device_ptx(input: TokenStream) -> TokenStream {
    parse_macro_input!(input as ptx::Ptx).expand(&quote!(crate::ptx)).into()
}

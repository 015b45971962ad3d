//! `#[kernel]`: reads the function. `expand` writes what it becomes.

mod expand;
mod options;
mod param;

use options::Options;
use param::Param;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident};
use syn::{Error, FnArg, ItemFn, ReturnType, Signature, Type, parse_quote};

pub(crate) struct Kernel {
    function: ItemFn,
    options: Options,
    params: Vec<Param>,
    is_unsafe: bool,
}

impl Kernel {
    pub(crate) fn parse(options: TokenStream, function: TokenStream) -> syn::Result<Self> {
        let options = Options::parse(options)?;
        let mut function: ItemFn = syn::parse2(function)?;
        check_signature(&function.sig)?;
        name_impl_traits(&mut function.sig);
        let is_unsafe = matches!(function.sig.safety, syn::Safety::Unsafe(_));
        let inputs = function.sig.inputs.iter().enumerate();
        let params = inputs.map(|(index, input)| Param::parse(index, input, is_unsafe));
        Ok(Self { params: params.collect::<syn::Result<_>>()?, function, options, is_unsafe })
    }
}

fn check_signature(signature: &Signature) -> syn::Result<()> {
    let refuse = |tokens: &dyn ToTokens, message: &str| Err(Error::new_spanned(tokens, message));
    if let Some(token) = &signature.asyncness {
        return refuse(token, "a kernel cannot be `async`; its launch is already asynchronous");
    }
    if let Some(token) = &signature.constness {
        return refuse(token, "a kernel cannot be `const`");
    }
    if let Some(abi) = &signature.abi {
        return refuse(abi, "a kernel cannot choose an ABI");
    }
    match &signature.output {
        ReturnType::Type(_, ty) if !matches!(&**ty, Type::Tuple(unit) if unit.elems.is_empty()) => {
            refuse(ty, "a kernel cannot return a value; write its results to an `Out<T>`")
        }
        _ => Ok(()),
    }
}

/// Turns each `impl Trait` parameter into a type parameter, as a kernel's type must name them all.
fn name_impl_traits(signature: &mut Signature) {
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        if let FnArg::Typed(typed) = input
            && let Type::ImplTrait(opaque) = &*typed.ty
        {
            let (name, bounds) =
                (format_ident!("Impl{index}", span = opaque.impl_token.span), &opaque.bounds);
            signature.generics.params.push(parse_quote!(#name: #bounds));
            *typed.ty = parse_quote!(#name);
        }
    }
}

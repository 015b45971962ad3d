//! `#[foreign]`.
//!
//! Each function calls a host body whose name tells the compiler what to call instead. A static
//! tells the host what to link.

use crate::embed;
use ironwarp_abi::{ForeignName, Origin};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Attribute, Error, Expr, FnArg, ForeignItem, ForeignItemFn, ItemForeignMod, LitStr, Pat,
    ReturnType, Safety, ext::IdentExt, parse::Parser, spanned::Spanned,
};

pub(crate) fn expand(options: TokenStream, block: TokenStream) -> syn::Result<TokenStream> {
    let (mut links, mut uses_heap) = (Vec::<Expr>::new(), false);
    let parser = syn::meta::parser(|meta| {
        if meta.path.is_ident("link") {
            links.push(meta.value()?.parse()?);
        } else if meta.path.is_ident("nrt") {
            uses_heap = true;
        } else {
            return Err(meta.error("expected `link = ..` or `nrt`"));
        }
        Ok(())
    });
    parser.parse2(options)?;
    let block: ItemForeignMod = syn::parse2(block)?;
    if block.unsafety.is_none() || block.abi.name.as_ref().is_some_and(|it| it.value() != "C") {
        return Err(Error::new_spanned(&block.abi, "expected `unsafe extern \"C\"`"));
    }
    let library = format_ident!("__IRONWARP_LIBRARY_{:X}", embed::next_origin().0);
    let functions = block.items.into_iter().map(|item| Function::parse(item, &block.attrs));
    let functions = functions.collect::<syn::Result<Vec<_>>>()?;
    let definitions = functions.iter().map(|function| function.define(&library, uses_heap));
    let declarations = functions.iter().map(Function::declare);
    let at_load = embed::register_at_load(&quote!(#library));
    Ok(quote! {
        #(#definitions)*

        static #library: ::ironwarp::__private::Registration<::ironwarp::__private::Library> =
            ::ironwarp::__private::Registration::new(::ironwarp::__private::Library {
                functions: &[#(#declarations),*],
                code: || ::core::result::Result::Ok(::std::vec![#(#links),*]),
            });
        const _: () = { #at_load };
    })
}

struct Function {
    item: ForeignItemFn,
    origin: Origin,
    symbol: String,
    stand_in: Option<Expr>,
}

impl Function {
    fn parse(item: ForeignItem, outer: &[Attribute]) -> syn::Result<Self> {
        let ForeignItem::Fn(mut item) = item else {
            return Err(Error::new_spanned(item, "expected a function with no body"));
        };
        let signature = &item.sig;
        if signature.variadic.is_some()
            || signature.generics.params.len() > signature.generics.lifetimes().count()
        {
            return Err(Error::new_spanned(
                signature,
                "a foreign function cannot be variadic or generic",
            ));
        }
        let (mut name, mut stand_in) =
            (LitStr::new(&signature.ident.unraw().to_string(), signature.ident.span()), None);
        let mut kept: Vec<_> =
            outer.iter().filter(|it| !it.path().is_ident("doc")).cloned().collect();
        for attribute in item.attrs {
            if attribute.path().is_ident("simulate") {
                stand_in = Some(attribute.parse_args()?);
            } else if attribute.path().is_ident("link_name") {
                let value = &attribute.meta.require_name_value()?.value;
                name = syn::parse2(quote!(#value))?;
            } else {
                kept.push(attribute);
            }
        }
        item.attrs = kept;
        let symbol = name.value();
        if symbol.is_empty() || !symbol.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Error::new(name.span(), "a symbol must be ASCII letters, digits and `_`"));
        }
        Ok(Self { item, origin: embed::next_origin(), symbol, stand_in })
    }

    fn declare(&self) -> TokenStream {
        let (Origin(origin), symbol, has_stand_in) =
            (self.origin, &self.symbol, self.stand_in.is_some());
        quote! {
            ::ironwarp::__private::Declaration {
                origin: ::ironwarp::__private::abi::Origin(#origin),
                symbol: #symbol,
                has_stand_in: #has_stand_in,
            }
        }
    }

    fn define(&self, library: &Ident, uses_heap: bool) -> TokenStream {
        let ForeignItemFn { attrs, vis, sig, .. } = &self.item;
        let (name, generics, output) = (&sig.ident, &sig.generics, &sig.output);
        let (mut names, mut types) = (Vec::new(), Vec::new());
        for (index, input) in sig.inputs.iter().enumerate() {
            let FnArg::Typed(input) = input else {
                return Error::new_spanned(input, "expected `name: Type`").into_compile_error();
            };
            names.push(match &*input.pat {
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => format_ident!("argument{index}"),
            });
            types.push(&input.ty);
        }
        let checked = |value: TokenStream, ty: &dyn Spanned| quote_spanned!(ty.span()=> ::ironwarp::__private::foreign::c_type(#value));
        let foreign = ForeignName { origin: self.origin, uses_heap, symbol: &self.symbol };
        let body = format_ident!("{}", foreign.to_string());
        let arguments = names.iter().zip(&types).map(|(name, ty)| checked(quote!(#name), ty));
        let call = quote!(#body(#(#arguments),*));
        let call = if let ReturnType::Type(_, ty) = output { checked(call, ty) } else { call };
        let unsafety = (!matches!(sig.safety, Safety::Safe(_))).then(|| quote!(unsafe));
        let lifetimes = &generics.params;
        let missing =
            format!("`{name}` is a foreign device function, and has no `#[simulate(..)]`");
        let simulated = match &self.stand_in {
            Some(stand_in) => quote! {
                let __ironwarp_stand_in: for<#lifetimes> #unsafety fn(#(#types),*) #output = #stand_in;
                #[allow(unused_unsafe)]
                #unsafety { __ironwarp_stand_in(#(#names),*) }
            },
            None => quote!(::core::panic!(#missing)),
        };
        quote! {
            #(#attrs)*
            #[inline(always)]
            #[track_caller]
            #[allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]
            #vis #unsafety fn #name #generics(#(#names: #types),*) #output {
                #[inline(never)]
                #[allow(improper_ctypes_definitions)]
                extern "C" fn #body #generics(#(_: #types),*) #output {
                    // A linker keeps the static, and so its registration, only if this refers to it.
                    ::core::hint::black_box(&#library);
                    ::std::process::abort()
                }
                if ::ironwarp::__private::foreign::on_gpu() { #call } else { #simulated }
            }
        }
    }
}

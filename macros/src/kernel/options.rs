//! The arguments of `#[kernel(..)]`. Each but `targets` and `specialise` is a constant expression.

use super::specialise::Specialise;
use crate::target;
use ironwarp_abi::Targets;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Expr, Ident, Token, bracketed,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
    spanned::Spanned,
};

const DEFAULT_STACK_BYTES: u32 = 8 << 10;

/// A thread has at most 512 KiB, and some of that is not for recursion.
const MAX_STACK_BYTES: u32 = 480 << 10;

/// The most that every GPU with clusters allows.
const MAX_CLUSTER: u32 = 8;

/// The most that any multiprocessor holds.
const MAX_RESIDENT_BLOCKS: u32 = 32;

#[derive(Default)]
pub(super) struct Options {
    max_threads: Option<Expr>,
    min_blocks: Option<Expr>,
    max_registers: Option<Expr>,
    stack_bytes: Option<Expr>,
    fma: Option<Expr>,
    fast_math: Option<Expr>,
    cluster: Option<Expr>,
    targets: Option<Targets>,
    cache: Option<Expr>,
    check: Option<Expr>,
    warnings: Option<Expr>,
    pub(super) specialise: Option<Specialise>,
}

impl Options {
    pub(super) fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|meta| {
            let once = |is_first: bool| {
                is_first.then_some(()).ok_or_else(|| meta.error("this option is given twice"))
            };
            let option = match meta.path.to_token_stream().to_string().as_str() {
                "max_threads" => &mut options.max_threads,
                "min_blocks" => &mut options.min_blocks,
                "max_registers" => &mut options.max_registers,
                "stack_bytes" => &mut options.stack_bytes,
                "fma" => &mut options.fma,
                "fast_math" => &mut options.fast_math,
                "cluster" => &mut options.cluster,
                "targets" => {
                    return once(options.targets.replace(targets(meta.value()?)?).is_none());
                }
                "specialise" => {
                    return once(options.specialise.replace(Specialise::parse(&meta)?).is_none());
                }
                "cache" => &mut options.cache,
                "check" => &mut options.check,
                "warnings" => &mut options.warnings,
                _ => {
                    return Err(meta.error(
                        "expected `max_threads`, `min_blocks`, `max_registers`, `stack_bytes`, `fma`, `fast_math`, \
                         `targets`, `cluster`, `specialise`, `cache`, `check` or `warnings`",
                    ));
                }
            };
            if !meta.input.peek(Token![=]) {
                let name = meta.path.to_token_stream();
                return Err(meta.error(format!("`{name}` needs a value: write `{name} = ..`")));
            }
            once(option.replace(meta.value()?.parse()?).is_none())
        });
        parser.parse2(tokens)?;
        match (&options.min_blocks, &options.max_threads) {
            (Some(blocks), None) => {
                Err(syn::Error::new_spanned(blocks, "`min_blocks` needs `max_threads`"))
            }
            _ => Ok(options),
        }
    }

    /// The record's fields that do not affect the kernel's code.
    pub(super) fn diagnostics(&self) -> TokenStream {
        let option = self.check.as_ref().map_or(quote!(None), |check| quote!(Some(#check)));
        let warns = self.warnings.as_ref().map_or(quote!(true), Expr::to_token_stream);
        quote! {
            checks: ::ironwarp::__private::abi::Checks::new(::core::option::Option::#option, ::core::cfg!(debug_assertions)),
            warns: #warns,
        }
    }
}

fn targets(input: ParseStream<'_>) -> syn::Result<Targets> {
    let list;
    let brackets = bracketed!(list in input);
    let names = Punctuated::<Ident, Token![,]>::parse_terminated(&list)?;
    if names.is_empty() {
        return Err(syn::Error::new(brackets.span.join(), "a kernel needs at least one target"));
    }
    names.iter().map(target::parse).collect()
}

/// The limit, checked to be in range, or 0 if there is none.
fn limit(name: &str, value: Option<&Expr>, least: u32, most: u32) -> TokenStream {
    let Some(value) = value else { return quote!(0) };
    let message = format!("`{name}` must be from {least} to {most}");
    let failure = quote_spanned!(value.span()=> ::core::panic!(#message));
    quote! {
        match (#value) as i128 {
            limit if limit >= #least as i128 && limit <= #most as i128 => limit as u32,
            _ => #failure,
        }
    }
}

impl ToTokens for Options {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let max_threads =
            limit("max_threads", self.max_threads.as_ref(), 1, ironwarp_abi::MAX_BLOCK_THREADS);
        let min_blocks = limit("min_blocks", self.min_blocks.as_ref(), 1, MAX_RESIDENT_BLOCKS);
        let max_registers = limit("max_registers", self.max_registers.as_ref(), 16, 255);
        let default_stack = syn::parse_quote!(#DEFAULT_STACK_BYTES);
        let stack_bytes = self.stack_bytes.as_ref().or(Some(&default_stack));
        let stack_bytes = limit("stack_bytes", stack_bytes, 0, MAX_STACK_BYTES);
        let [fma, cache] = [&self.fma, &self.cache]
            .map(|it| it.as_ref().map_or(quote!(true), Expr::to_token_stream));
        let fast_math = self.fast_math.as_ref().map_or(quote!(false), Expr::to_token_stream);
        let cluster = limit("cluster", self.cluster.as_ref(), 1, MAX_CLUSTER);
        let Targets(targets) = self.targets.unwrap_or_default();
        tokens.extend(quote! {
            ::ironwarp::__private::abi::Options {
                max_threads: #max_threads,
                min_blocks: #min_blocks,
                max_registers: #max_registers,
                stack_bytes: #stack_bytes,
                cluster: #cluster,
                targets: ::ironwarp::__private::abi::Targets(#targets),
                fast_math: #fast_math,
                fma: #fma,
                cache: #cache,
            }
        });
    }
}

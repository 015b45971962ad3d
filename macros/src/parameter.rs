//! `#[derive(Parameter)]`: makes a struct of parameters one itself, and writes its twin for the host.

use crate::{calls::Calls, kind::Kind, spelling::bare};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{
    Data, DeriveInput, Error, Field, Fields, GenericParam, Generics, Index, Member, Type,
    WherePredicate, parse_quote,
};

struct Struct<'a> {
    input: &'a DeriveInput,
    fields: &'a Fields,
    /// With the bounds that its fields need.
    generics: Generics,
    kinds: Vec<Kind>,
}

pub(crate) fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let it = Struct::parse(input)?;
    Ok([it.twin(), it.implementation()].into_iter().collect())
}

fn kind_of((field, member): (&Field, Member)) -> syn::Result<Kind> {
    let name = member.to_token_stream();
    match bare(&field.ty) {
        Type::Ptr(_) => {
            Err(Error::new_spanned(&field.ty, "a kernel's struct cannot hold a pointer"))
        }
        _ => Kind::of(&field.ty),
    }
    .map_err(|error| Error::new(error.span(), format!("field `{name}`: {error}")))
}

impl<'a> Struct<'a> {
    fn parse(input: &'a DeriveInput) -> syn::Result<Self> {
        let refuse = |problem| Err(Error::new_spanned(&input.ident, problem));
        let Data::Struct(syn::DataStruct { fields, .. }) = &input.data else {
            return refuse(
                "only a struct can derive `Parameter`; a `Copy` enum is passed by value as it is",
            );
        };
        match input.generics.lifetimes().count() {
            1 => {}
            0 => {
                return refuse(
                    "this struct borrows no buffer, so it needs only `Clone` and `Copy` to be passed by value",
                );
            }
            _ => {
                return refuse(
                    "a struct that derives `Parameter` has one lifetime, which all of its buffers share",
                );
            }
        };
        let kinds: Vec<_> =
            fields.iter().zip(fields.members()).map(kind_of).collect::<Result<_, _>>()?;
        let mut generics = input.generics.clone();
        let lasting =
            input.generics.type_params().map(|it| &it.ident).map(|it| parse_quote!(#it: 'static));
        let needed = kinds.iter().flat_map(|kind| kind.bounds(&input.generics, false));
        generics.make_where_clause().predicates.extend(needed.chain(lasting));
        Ok(Self { input, fields, generics, kinds })
    }

    fn calls(&self) -> Vec<Calls> {
        self.fields
            .iter()
            .zip(&self.kinds)
            .map(|(field, kind)| Calls::new(&kind.parameter, &field.ty))
            .collect()
    }

    /// Its generic arguments but for the lifetime.
    fn after_lifetime(&self) -> Vec<&syn::Ident> {
        Vec::from_iter(self.generics.params.iter().filter_map(|param| match param {
            GenericParam::Type(it) => Some(&it.ident),
            GenericParam::Const(it) => Some(&it.ident),
            GenericParam::Lifetime(_) => None,
        }))
    }

    fn twin_name(&self) -> syn::Ident {
        format_ident!("{}Args", self.input.ident)
    }

    fn twin(&self) -> TokenStream {
        let (DeriveInput { vis, ident, .. }, generics) = (self.input, &self.generics);
        let types = Vec::from_iter(self.kinds.iter().map(|it| &it.argument));
        let fields = self.fields.iter().zip(&types).map(
            |(Field { attrs, vis, ident, colon_token, .. }, ty)| {
                let docs = attrs.iter().filter(|it| it.path().is_ident("doc"));
                quote!(#(#docs)* #vis #ident #colon_token #ty)
            },
        );
        let (name, doc) = (self.twin_name(), format!(" What a launch takes for a [`{ident}`]."));
        let (bounded, arguments, predicates) = generics.split_for_impl();
        let body = match self.fields {
            Fields::Named(_) => quote!(#predicates { #(#fields),* }),
            _ => quote!((#(#fields),*) #predicates;),
        };
        // With `for`, a bound that never holds leaves the twin without `Copy`, and is no error.
        let copied = types
            .iter()
            .map(|ty| -> WherePredicate { parse_quote!(for<'__any> #ty: ::core::marker::Copy) });
        let mut if_copied = generics.clone();
        if_copied.make_where_clause().predicates.extend(copied);
        let (if_copied, others) = (&if_copied.where_clause, self.after_lifetime());
        quote! {
            #[doc = #doc]
            #[allow(dead_code, missing_docs, missing_debug_implementations, clippy::type_complexity)]
            #vis struct #name #generics #body

            #[allow(dead_code)]
            impl #bounded #name #arguments #predicates {
                /// The same arguments for a shorter time, so that they can be used again.
                #vis fn reborrow(&mut self) -> #name<'_ #(, #others)*> {
                    <#ident #arguments as ::ironwarp::__private::Parameter>::reborrow(self)
                }
            }

            #[automatically_derived]
            impl #bounded ::core::clone::Clone for #name #arguments #if_copied {
                fn clone(&self) -> Self {
                    *self
                }
            }

            #[automatically_derived]
            impl #bounded ::core::marker::Copy for #name #arguments #if_copied {}
        }
    }

    fn implementation(&self) -> TokenStream {
        let (name, twin, parameters) = (&self.input.ident, self.twin_name(), self.calls());
        let (bounded, arguments, predicates) = self.generics.split_for_impl();
        let (vis, generics, others) = (&self.input.vis, &self.generics, self.after_lifetime());
        let members = Vec::from_iter(self.fields.members());
        let fields = parameters
            .iter()
            .zip(&members)
            .map(|(it, name)| it.field(&name.to_token_stream().to_string()));
        let cursor = format_ident!("__cursor", span = Span::mixed_site());
        let receipts = parameters.iter().map(|it| it.receive(&cursor));
        let checks = self.kinds.iter().map(Kind::checks);
        let numbers = (0..members.len()).map(Index::from);
        quote_spanned! {Span::mixed_site()=>
            const _: () = {
                /// A tuple would put the types of private fields in the trait's interface.
                #[doc(hidden)]
                #[allow(missing_debug_implementations, unnameable_types)]
                #vis struct __Received #generics (#(#parameters::Received,)* ::core::marker::PhantomData<#name #arguments>) #predicates;

                // SAFETY: each goes through the fields in order.
                #[automatically_derived]
                unsafe impl #bounded ::ironwarp::__private::Parameter for #name #arguments #predicates {
                    const FIELDS: &'static [::ironwarp::__private::abi::Field] =
                        &[#(#fields),*];
                    const COUNT: ::core::primitive::usize = 0 #(+ #parameters::COUNT)*;
                    type Argument<'__a> = #twin<'__a #(, #others)*>;
                    type Received = __Received #arguments;
                    type InKernel<'__a> = #name<'__a #(, #others)*>;

                    #[inline(always)]
                    fn flatten<'__a>(
                        __argument: &'__a mut Self::Argument<'_>,
                        __list: &mut ::ironwarp::__private::Arguments<'__a>,
                    ) {
                        #(#checks)*
                        #(#parameters::flatten(&mut __argument.#members, __list);)*
                    }

                    #[inline(always)]
                    unsafe fn receive(__first: *const ::ironwarp::__private::abi::RawArgument) -> Self::Received {
                        let mut #cursor = ::ironwarp::__private::Cursor::new(__first);
                        unsafe { __Received(#(#receipts,)* ::core::marker::PhantomData) }
                    }

                    #[inline(always)]
                    unsafe fn assemble<'__a>(__received: &Self::Received, __scope: &'__a ()) -> Self::InKernel<'__a> {
                        unsafe { #name { #(#members: #parameters::assemble(&__received.#numbers, __scope)),* } }
                    }
                }

                #[automatically_derived]
                impl #bounded ::ironwarp::AsParameter for #twin #arguments #predicates {
                    type Parameter = #name<'static #(, #others)*>;

                    fn argument(&mut self) -> #twin<'_ #(, #others)*> {
                        self.reborrow()
                    }
                }
            };
        }
    }
}

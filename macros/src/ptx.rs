//! `ptx!`: inline assembly for the GPU.

use crate::target;
use ironwarp_abi::{CONSTANT_MARK, OPERAND_MARK, Target};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Error, Expr, Ident, LitStr, Token,
    ext::IdentExt,
    parenthesized,
    parse::{Parse, ParseStream},
    punctuated::Punctuated,
};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    In,
    Out,
    InOut,
    Number,
    Text,
}

struct Argument {
    name: Option<Ident>,
    role: Role,
    value: Expr,
}

impl Argument {
    fn is_constant(&self) -> bool {
        matches!(self.role, Role::Number | Role::Text)
    }

    fn is_output(&self) -> bool {
        matches!(self.role, Role::Out | Role::InOut)
    }
}

pub(crate) struct Ptx {
    /// With each placeholder between marks.
    text: String,
    arguments: Vec<Argument>,
    target: Target,
    ptx_version: u32,
    is_pure: bool,
}

impl Parse for Ptx {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let mut lines = vec![input.parse::<LitStr>()?];
        let mut ptx = Self {
            text: String::new(),
            arguments: Vec::new(),
            target: Target::BASELINE,
            ptx_version: 0,
            is_pure: false,
        };
        while !input.is_empty() && input.parse::<Token![,]>().map(|_| !input.is_empty())? {
            if input.peek(LitStr) {
                lines.push(input.parse()?);
                continue;
            }
            let (mut name, mut word) = (None, Ident::parse_any(input)?);
            if input.parse::<Option<Token![=]>>()?.is_some() {
                (name, word) = (Some(word), Ident::parse_any(input)?);
            }
            let role = match word.to_string().as_str() {
                "in" => Role::In,
                "out" => Role::Out,
                "inout" => Role::InOut,
                "const" => Role::Number,
                "str" => Role::Text,
                "options" if name.is_none() => {
                    ptx.parse_options(input)?;
                    continue;
                }
                _ => {
                    let expected = "expected `in`, `out`, `inout`, `const`, `str` or `options`";
                    return Err(Error::new(word.span(), expected));
                }
            };
            ptx.arguments.push(Argument { name, role, value: input.parse()? });
        }
        ptx.text = ptx.mark_placeholders(&lines)?;
        Ok(ptx)
    }
}

impl Ptx {
    fn parse_options(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        let list;
        parenthesized!(list in input);
        for option in Punctuated::<Ident, Token![,]>::parse_terminated(&list)? {
            let name = option.to_string();
            let version = name.strip_prefix("ptx_").and_then(|it| it.split_once('_'));
            match version.map(|(major, minor)| (major.parse::<u8>(), minor.parse::<u8>())) {
                Some((Ok(major), Ok(minor @ ..10))) => {
                    self.ptx_version = u32::from(major) * 10 + u32::from(minor);
                }
                _ if name == "pure" => self.is_pure = true,
                _ if name.starts_with("sm_") => self.target = target::parse(&option)?,
                _ => {
                    let expected =
                        "expected `pure`, a target such as `sm_80`, or a version such as `ptx_8_3`";
                    return Err(Error::new(option.span(), expected));
                }
            }
        }
        Ok(())
    }

    fn mark_placeholders(&self, lines: &[LitStr]) -> syn::Result<String> {
        let (mut text, mut used, mut unnamed) = (String::new(), Vec::new(), 0..);
        for line in lines {
            let (source, refuse) = (line.value(), |why: &str| Error::new(line.span(), why));
            let mut characters = source.chars().peekable();
            while let Some(character) = characters.next() {
                match character {
                    '{' | '}' if characters.next_if_eq(&character).is_some() => {
                        text.push(character)
                    }
                    '}' => return Err(refuse("write `}}` for a brace of PTX's own")),
                    '{' => {
                        let key: String = characters.by_ref().take_while(|&it| it != '}').collect();
                        let index = if key.is_empty() { unnamed.next() } else { self.find(&key) };
                        let index = index.filter(|&it| it < self.arguments.len()).ok_or_else(|| {
                            refuse(&format!(
                                "no operand fits `{{{key}}}`; write `{{{{` for a brace of PTX's own"
                            ))
                        })?;
                        used.push(index);
                        text += &self.marked(index);
                    }
                    ' '..='~' | '\n' | '\t' => text.push(character),
                    _ => return Err(refuse("PTX is plain ASCII")),
                }
            }
            text.push('\n');
        }
        match (0..self.arguments.len()).find(|index| !used.contains(index)) {
            Some(unused) => {
                Err(Error::new_spanned(&self.arguments[unused].value, "this operand is never used"))
            }
            None => Ok(text),
        }
    }

    fn find(&self, key: &str) -> Option<usize> {
        let is_named = |it: &Argument| it.name.as_ref().is_some_and(|name| name == key);
        key.parse().ok().or_else(|| self.arguments.iter().position(is_named))
    }

    /// Operands and constants are numbered apart.
    fn marked(&self, index: usize) -> String {
        let is_constant = self.arguments[index].is_constant();
        let alike = self.arguments[..index].iter().filter(|it| it.is_constant() == is_constant);
        let mark = if is_constant { CONSTANT_MARK } else { OPERAND_MARK };
        format!("{mark}{}{mark}", alike.count())
    }

    /// `home` is the path of the device crate's `ptx` module.
    pub(crate) fn expand(&self, home: &TokenStream) -> TokenStream {
        let Self { text, ptx_version, is_pure, .. } = self;
        let target = self.target.number();
        let (constants, operands): (Vec<_>, Vec<_>) =
            self.arguments.iter().partition(|it| it.is_constant());
        let constants = constants.iter().map(|Argument { role, value, .. }| match role {
            Role::Text => quote!(#home::Constant { text: #value, number: 0, is_text: true }),
            _ => quote!(#home::Constant { text: "", number: (#value) as i64, is_text: false }),
        });
        let list = operands.iter().rfold(quote!(()), |rest, operand| {
            let (is_input, is_output, value) =
                (operand.role != Role::Out, operand.is_output(), &operand.value);
            let value = if is_input { quote!(new(#value)) } else { quote!(uninit()) };
            quote!(#home::List::<_, _, #is_input, #is_output> {
                value: ::core::mem::MaybeUninit::#value,
                rest: #rest,
            })
        });
        let all = Ident::new("operands", Span::mixed_site());
        let outputs = operands.iter().enumerate().filter(|(_, it)| it.is_output());
        let outputs = outputs.map(|(depth, Argument { value: place, .. })| {
            let path = (0..depth).map(|_| quote!(.rest));
            quote!(#place = #all #(#path)* .value.assume_init();)
        });
        quote_spanned! {Span::mixed_site()=>
            {
                let mut #all = #list;
                if !#home::on_gpu() {
                    #home::not_simulated();
                }
                #home::assembly(
                    const {
                        &#home::Template {
                            text: #text,
                            constants: &[#(#constants),*],
                            ptx_version: #ptx_version,
                            target: #home::Target::numbered(#target),
                            is_pure: #is_pure,
                        }
                    },
                    #home::describe(&#all),
                    (&raw mut #all).cast(),
                );
                #(#outputs)*
            }
        }
    }
}

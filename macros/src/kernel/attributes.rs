//! Shares a kernel's attributes out among the items that it becomes.

use syn::{AttrStyle, Attribute, Meta, parse_quote};

#[derive(Default)]
pub(super) struct Attributes {
    pub(super) on_type: Vec<Attribute>,
    /// For the type and each `impl`, which repeat the kernel's names and types.
    pub(super) on_all: Vec<Attribute>,
    pub(super) on_body: Vec<Attribute>,
}

impl Attributes {
    pub(super) fn sort(attributes: &[Attribute]) -> Self {
        let mut sorted = Self::default();
        for mut attribute in attributes.iter().cloned() {
            attribute.style = AttrStyle::Outer;
            let name = attribute.path().get_ident().map(ToString::to_string).unwrap_or_default();
            match (&*name, &attribute.meta) {
                ("doc", _) => sorted.on_type.push(attribute),
                ("deprecated", _) => {
                    sorted.on_type.push(attribute);
                    sorted.on_all.push(parse_quote!(#[allow(deprecated)]));
                }
                // An expectation would be met in only one of the items.
                ("allow" | "expect", Meta::List(list)) => {
                    let lints = &list.tokens;
                    sorted.on_all.push(parse_quote!(#[allow(#lints)]));
                }
                ("inline", _) => {}
                _ => sorted.on_body.push(attribute),
            }
        }
        sorted
    }
}

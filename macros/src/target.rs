//! The names of targets.

use ironwarp_abi::Target;
use syn::{Error, Ident};

pub(crate) fn parse(name: &Ident) -> syn::Result<Target> {
    Target::named(&name.to_string()).ok_or_else(|| {
        let known: Vec<_> = Target::all().map(Target::name).collect();
        Error::new(name.span(), format!("expected one of {}", known.join(", ")))
    })
}

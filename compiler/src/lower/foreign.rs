//! Gives foreign functions the names that the linker will look for.
//!
//! It comes after the optimiser, which would take one called `sqrt` for the C library's.

use crate::{
    llvm::Module,
    validate::{self, Problem},
};
use ironwarp_abi::{ForeignName, Origin};

/// Returns the declarations of those that are called.
pub(crate) fn bind(module: &Module<'_>) -> Result<Vec<Origin>, Problem> {
    let mut origins = Vec::new();
    for function in module.functions().filter(|function| !function.users().is_empty()) {
        let name = function.name();
        let Some(ForeignName { origin, symbol, .. }) = ForeignName::parse(&name) else { continue };
        origins.push(origin);
        match module.global(symbol) {
            Some(known) if known.is_visible() && known.value_type() == function.value_type() => {
                function.replace_uses_with(known.value());
            }
            Some(known) if known.is_visible() => return Err(validate::two_signatures(symbol)),
            namesake => {
                namesake.inspect(|it| it.set_name(&format!("{symbol}_internal")));
                function.set_name(symbol);
            }
        }
    }
    Ok(origins)
}

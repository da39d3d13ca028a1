//! Refuses what cannot be traced, and points the error at the token that is at fault.

use syn::{Attribute, Error, Ident, Result};

use crate::function::{FunctionEnd, FunctionItem};
use crate::options::TracedOptions;

pub fn function(function: &FunctionItem) -> Result<()> {
    if let Some(keyword) = &function.signature.constness {
        let message = "a `const fn` cannot be traced, since it may run at compile time";
        return Err(Error::new(keyword.span, message));
    }
    if let FunctionEnd::Semicolon(_) = function.ending {
        let message = "this function has no body to trace: put `#[traced]` on its implementations";
        return Err(Error::new(function.signature.ident.span(), message));
    }
    if function.attributes.iter().any(is_naked) {
        let message = "a naked function cannot be traced, since it may hold only assembly";
        return Err(Error::new(function.signature.ident.span(), message));
    }
    Ok(())
}

fn is_naked(attribute: &Attribute) -> bool {
    attribute.path().is_ident("unsafe") && attribute.parse_args::<Ident>().is_ok_and(|word| word == "naked")
}

pub fn block_options(options: &TracedOptions) -> Result<()> {
    let keyword = match (&options.name, &options.args) {
        (Some(name), _) => name.keyword,
        (_, Some(args)) => args.keyword,
        (None, None) => return Ok(()),
    };
    Err(Error::new(keyword, "this option belongs on a method, not on the whole block"))
}

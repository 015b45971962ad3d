//! Turns a kernel thread's panic into a value, without printing it.

use crate::{SourceLocation, current};
use std::{any::Any, cell::Cell, panic, sync::Once, thread};

thread_local! {
    /// Where the running kernel thread panicked. Only a hook is told that.
    static LOCATION: Cell<Option<SourceLocation>> = const { Cell::new(None) };
}

/// Puts our hook in front of the program's own.
pub(crate) fn install_hook() {
    static INSTALLED: Once = Once::new();
    // When a panic ends the process, the usual message is the only report there will be.
    if cfg!(panic = "abort") || thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if current::try_thread().is_some() {
                LOCATION.set(info.location().map(SourceLocation::from));
            } else {
                previous(info);
            }
        }));
    });
}

/// The location and message of the panic that was just caught.
pub(crate) fn describe(payload: &(dyn Any + Send)) -> (Option<SourceLocation>, String) {
    let message = match (payload.downcast_ref::<&str>(), payload.downcast_ref::<String>()) {
        (Some(text), _) => text,
        (_, Some(text)) => text.as_str(),
        _ => "Box<dyn Any>",
    };
    (LOCATION.take(), message.to_owned())
}

//! A queue that runs each operation at once.

use super::{launcher::HostLauncher, memory::keep_pages_still};
use crate::{
    backend::{Address, Launcher, Marker, Owner, Purpose, Queue, Route, downcast},
    error::Result,
};
use std::{ffi::c_void, ptr, sync::Arc, time::Instant};

pub(super) struct Immediate {
    pub(super) _owner: Option<Owner>,
}

impl Queue for Immediate {
    unsafe fn copy(&self, route: Route, bytes: usize) -> Result<()> {
        let (from, to) = match route {
            Route::Upload { from, to } => (from, to.as_pointer()),
            Route::Download { from, to } => (from.as_pointer::<u8>().cast_const(), to),
            Route::Direct { from, to } => (from.as_pointer::<u8>().cast_const(), to.as_pointer()),
        };
        let _still = keep_pages_still();
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes) };
        Ok(())
    }

    unsafe fn fill(&self, start: Address, pattern: &[u8], bytes: usize) -> Result<()> {
        let start = start.as_pointer::<u8>();
        let _still = keep_pages_still();
        // SAFETY: the caller's promise. Each copy doubles what is filled, and stops at the end.
        unsafe {
            ptr::copy_nonoverlapping(pattern.as_ptr(), start, pattern.len());
            for (filled, more) in crate::backend::doublings(pattern.len(), bytes) {
                ptr::copy_nonoverlapping(start, start.add(filled), more);
            }
        }
        Ok(())
    }

    fn follow(&self, other: &dyn Queue) -> Result<()> {
        other.synchronize()
    }

    fn mark(&self, _: Purpose) -> Result<Box<dyn Marker>> {
        Ok(Box::new(Instant::now()))
    }

    fn follow_marker(&self, marker: &dyn Marker) -> Result<()> {
        marker.wait()
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self) -> bool {
        true
    }

    fn as_raw(&self) -> *mut c_void {
        ptr::null_mut()
    }

    fn launcher(self: Arc<Self>) -> Result<Box<dyn Launcher>> {
        Ok(Box::new(HostLauncher { queue: self }))
    }
}

impl Marker for Instant {
    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn seconds_since(&self, earlier: &dyn Marker) -> Result<f64> {
        let earlier = *downcast::<Self>(earlier);
        // One of the two saturates to zero.
        Ok((*self - earlier).as_secs_f64() - (earlier - *self).as_secs_f64())
    }
}

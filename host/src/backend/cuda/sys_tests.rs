//! Compares the types of our bindings with cudarc's, which are generated from NVIDIA's header.

use super::sys;
use cudarc::driver::sys as theirs;
use std::any::type_name;

macro_rules! inferred {
    ($ours:ty) => {
        _
    };
}
pub(super) use inferred;

/// The names of one of our types and of cudarc's for it.
fn pair<Ours, Theirs>() -> [&'static str; 2] {
    assert_eq!(size_of::<Ours>(), size_of::<Theirs>(), "{}", type_name::<Ours>());
    [type_name::<Ours>(), type_name::<Theirs>()]
}

pub(super) fn assert_alike<Ours, Theirs>(function: &str, _: Ours, _: Theirs) {
    let pairs = [
        pair::<sys::CUcontext, theirs::CUcontext>(),
        pair::<sys::CUevent, theirs::CUevent>(),
        pair::<sys::CUfunction, theirs::CUfunction>(),
        pair::<sys::CUgraphExec, theirs::CUgraphExec>(),
        pair::<sys::CUgraphNode, theirs::CUgraphNode>(),
        pair::<sys::CUuserObject, theirs::CUuserObject>(),
        pair::<sys::CUgraph, theirs::CUgraph>(),
        pair::<sys::CUipcMemHandle, theirs::CUipcMemHandle>(),
        pair::<sys::CUlinkState, theirs::CUlinkState>(),
        pair::<sys::CUmodule, theirs::CUmodule>(),
        pair::<sys::CUresult, theirs::CUresult>(),
        pair::<sys::CUstream, theirs::CUstream>(),
        pair::<sys::DeviceAttribute, theirs::CUdevice_attribute>(),
        pair::<sys::FunctionAttribute, theirs::CUfunction_attribute>(),
        pair::<sys::JitInput, theirs::CUjitInputType>(),
        pair::<sys::JitOption, theirs::CUjit_option>(),
        pair::<sys::PointerAttribute, theirs::CUpointer_attribute>(),
        pair::<[u8; 16], theirs::CUuuid>(),
        pair::<u32, theirs::CUlimit>(),
        pair::<u32, theirs::CUstreamCaptureStatus>(),
        pair::<u32, theirs::CUstreamCaptureMode>(),
    ];
    let translate = |text: String, [ours, theirs]: [&str; 2]| text.replace(theirs, ours);
    let theirs = pairs.into_iter().fold(type_name::<Theirs>().to_owned(), translate);
    assert_eq!(type_name::<Ours>(), theirs, "{function}");
}

#[test]
fn success_is_cudarcs() {
    assert_eq!(sys::CUresult::SUCCESS.0, theirs::CUresult::CUDA_SUCCESS as u32);
}

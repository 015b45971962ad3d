//! Machine code that the driver has loaded.

use super::{
    Cuda,
    driver::{Handle, check, output},
    function::{CudaEntry, Hidden, SnugEntry},
    premises::Premises,
    queue::CudaQueue,
    sys::{self, CUresult, FunctionAttribute, JitOption},
};
use crate::{
    backend::{Address, Function, Kernel, LoadedModule, Queue, Route, check_local_bytes},
    code,
    error::{Error, Result},
    locks::lock,
};
use ironwarp_abi::{
    HEAP_VARIABLE, LaunchContext, Param, Placed, RECLAIM_ENTRY, Resources, SnugForm,
};
use std::{
    ffi::{CStr, CString},
    mem, ptr,
    sync::Mutex,
};

pub(super) struct CudaModule {
    device: &'static Cuda,
    /// One for each program. Forms of a kernel that are assembled whole are a program each.
    handles: Vec<Handle<sys::CUmodule>>,
}

impl CudaModule {
    pub(super) fn load(device: &'static Cuda, images: &[impl AsRef<[u8]>]) -> Result<Self> {
        let mut module = Self { device, handles: Vec::new() };
        images.iter().try_for_each(|image| module.add(image.as_ref())).map(|()| module)
    }

    fn add(&mut self, image: &[u8]) -> Result<()> {
        let (mut option, mut on) = (JitOption::GENERATE_LINE_INFO, ptr::without_provenance_mut(1));
        let (start, options) = (image.as_ptr().cast(), code::has_lines(image).into());
        // SAFETY: a context is current, the image is whole, and the call writes the module.
        let handle = self.device.context.run(|| unsafe {
            output("load machine code", |it| {
                sys::cuModuleLoadDataEx(it, start, options, &mut option, &mut on)
            })
        })?;
        self.handles.push(Handle(handle));
        Ok(())
    }

    /// The one kernel of ours that it holds.
    pub(super) fn into_kernel(
        self,
        Kernel { record, params, image, variant, heap }: Kernel,
    ) -> Result<Function> {
        let image = image.ok_or(Error::Unsupported { what: "a kernel with no GPU code" })?;
        let symbol = CString::new(image.symbol).unwrap_or_default();
        let entry = self.find(&symbol)?;
        let frame = CudaEntry::attribute(self.device, entry, FunctionAttribute::LOCAL_SIZE_BYTES)?;
        check_local_bytes(record.name, frame as usize + image.resources.stack_bytes)?;
        if image.resources.stack_bytes != 0 {
            self.reserve_stack(record.name, frame as usize + image.resources.stack_bytes)?;
        }
        let reclaim = heap.map(|heap| self.point_at(heap).and_then(|()| self.find(RECLAIM_ENTRY)));
        let reclaim = reclaim.transpose()?;
        let parameters = params.iter().flat_map(Param::parts).count() + LaunchContext::WORDS;
        let form = |entry, ptx, snug| {
            let hidden = Hidden { record, parameters, reclaim, placed: Placed::of(ptx), snug };
            CudaEntry::new(self.device, entry, record.name, Some(hidden))
        };
        let snug = variant.iter().flat_map(|it| it.snug).zip(1..).map(
            |(&SnugForm { name, ptx }, number)| {
                let symbol =
                    CString::new(name.symbol(image.symbol).to_string()).unwrap_or_default();
                let premises = Premises::of(ptx, params);
                Ok(SnugEntry {
                    name,
                    premises,
                    entry: form(self.find_in(number, &symbol)?, ptx, Vec::new())?,
                })
            },
        );
        let function = form(entry, variant.map_or("", |it| it.ptx), snug.collect::<Result<_>>()?)?
            .into_function(image.resources);
        mem::forget(self);
        Ok(Function { cluster: record.options.cluster.max(1), ..function })
    }

    pub(super) fn find(&self, symbol: &CStr) -> Result<Handle<sys::CUfunction>> {
        self.find_in(0, symbol)
    }

    /// Looks in the program of the form with this number. Trying each would show as an error under `compute-sanitizer`.
    fn find_in(&self, form: usize, symbol: &CStr) -> Result<Handle<sys::CUfunction>> {
        let (operation, Handle(module)) =
            (format_args!("load kernel {symbol:?}"), self.handles[form % self.handles.len()]);
        // SAFETY: a context is current, and the call writes the function.
        self.device.context.run(|| unsafe {
            output(operation, |it| sys::cuModuleGetFunction(it, module, symbol.as_ptr()))
                .map(Handle)
        })
    }

    fn point_at(&self, heap: Address) -> Result<()> {
        let (operation, name) = ("give a module the heap", HEAP_VARIABLE.as_ptr());
        let queue = CudaQueue::new(self.device)?;
        // SAFETY: a context is current. The variable is a pointer, and the copy is awaited.
        let point = |module| unsafe {
            let variable =
                output(operation, |it| sys::cuModuleGetGlobal_v2(it, &mut 0, module, name))?;
            let route =
                Route::Upload { from: (&raw const heap.0).cast(), to: Address(variable as usize) };
            queue.copy(route, size_of::<usize>()).and(queue.synchronize())
        };
        self.device.context.run(|| self.handles.iter().try_for_each(|handle| point(handle.0)))
    }

    /// Raises the stack of every thread in the context to at least `bytes`.
    fn reserve_stack(&self, kernel: &str, bytes: usize) -> Result<()> {
        static RAISING: Mutex<()> = Mutex::new(());
        let _only_raiser = lock(&RAISING);
        let operation = format_args!("give each thread of `{kernel}` {bytes} bytes of stack");
        let limit = sys::CU_LIMIT_STACK_SIZE;
        // SAFETY: a context is current, and the first call writes its output.
        self.device.context.run(|| unsafe {
            if output(operation, |it| sys::cuCtxGetLimit(it, limit))? < bytes {
                check(operation, sys::cuCtxSetLimit(limit, bytes))?;
            }
            Ok(())
        })
    }
}

/// One that has given out a function is forgotten or leaked instead.
impl Drop for CudaModule {
    fn drop(&mut self) {
        for handle in &self.handles {
            // SAFETY: a context is current, and nothing has its functions.
            _ = self.device.context.run(|| Ok(unsafe { sys::cuModuleUnload(handle.0) }));
        }
    }
}

impl LoadedModule for CudaModule {
    fn function(&self, name: &str) -> Result<Option<Function>> {
        const NOT_FOUND: Option<u32> = Some(CUresult::NOT_FOUND.0);
        let Ok(symbol) = CString::new(name) else { return Ok(None) };
        let entry = match self.find(&symbol) {
            Err(Error::Driver(error)) if error.code == NOT_FOUND || name.is_empty() => {
                return Ok(None);
            }
            found => found?,
        };
        let entry = CudaEntry::new(self.device, entry, name.to_owned().leak(), None)?;
        Ok(Some(entry.into_function(Resources::default())))
    }
}

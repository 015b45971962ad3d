//! What all of one launcher's launches share on the device.

use super::{
    Cuda,
    driver::{Handle, output},
    module::CudaModule,
    queue::CudaQueue,
    sys,
};
use crate::{
    backend::{Address, Queue, Route},
    error::Result,
    locks::lock,
};
use ironwarp_abi::{FaultRecord, LongMessage};
use std::{
    mem::{self, offset_of},
    ptr,
    sync::atomic::AtomicU64,
};

/// A [`FaultRecord`] and its [`LongMessage`]. Their memory is never freed.
#[derive(Clone, Copy)]
pub(super) struct FaultChannel {
    record: sys::CUdeviceptr,
    /// The record's count, once all that is queued has run.
    pub(super) replays: usize,
}

impl FaultChannel {
    /// One that nothing else is using.
    pub(super) fn take(device: &'static Cuda) -> Result<Self> {
        let spare = lock(&device.spare_fault_channels).pop();
        spare.map_or_else(|| Self::new(device), Ok)
    }

    /// No launch may still use it.
    pub(super) fn give_back(self, device: &Cuda) {
        lock(&device.spare_fault_channels).push(self);
    }

    fn new(device: &'static Cuda) -> Result<Self> {
        // The user's queue may be busy, or be being captured.
        let (operation, queue) = ("allocate a fault record", CudaQueue::new(device)?);
        let long_message = device.map_for_good(size_of::<LongMessage>())?.as_pointer();
        let alarm = device.alarm_word()?.as_ptr();
        let [latest_failure, grid_barrier] = [0, 0].map(AtomicU64::new);
        let contents =
            FaultRecord { latest_failure, grid_barrier, replays: 0, long_message, alarm };
        // SAFETY: a context is current, the call writes its output, and the copy is awaited.
        device.context.run(|| unsafe {
            let record = output(operation, |it| sys::cuMemAlloc_v2(it, size_of::<FaultRecord>()))?;
            let route =
                Route::Upload { from: (&raw const contents).cast(), to: Address(record as usize) };
            queue.copy(route, size_of::<FaultRecord>()).and(queue.synchronize())?;
            Ok(Self { record, replays: 0 })
        })
    }

    pub(super) fn address(&self) -> u64 {
        self.record
    }

    pub(super) fn reset_grid_barrier(&self, queue: &CudaQueue) -> Result<()> {
        self.zero(queue, offset_of!(FaultRecord, grid_barrier))
    }

    /// Queues what lets a launch with any ticket claim the record again.
    pub(super) fn forget_failure(&self, queue: &CudaQueue) -> Result<()> {
        self.zero(queue, offset_of!(FaultRecord, latest_failure))
    }

    fn zero(&self, queue: &CudaQueue, field: usize) -> Result<()> {
        let word = Address(self.record as usize).offset(field);
        // SAFETY: the record is never freed.
        unsafe { queue.fill(word, &[0; 4], size_of::<u64>()) }
    }

    /// Queues what counts a replay, and lets a launch with any ticket claim the record again.
    pub(super) fn end_replay(
        &self,
        queue: &CudaQueue,
        Handle(ender): Handle<sys::CUfunction>,
    ) -> Result<()> {
        let mut record = ptr::from_ref(&self.record).cast_mut().cast();
        // SAFETY: that is its parameter.
        queue.call("end a replay", |stream| unsafe {
            sys::cuLaunchKernel(ender, 1, 1, 1, 1, 1, 1, 0, stream, &mut record, ptr::null_mut())
        })
    }
}

impl Cuda {
    /// The [`FaultRecord::alarm`] of all of its records.
    pub(super) fn alarm_word(&'static self) -> Result<&'static AtomicU64> {
        if let Some(word) = self.alarm.get() {
            return Ok(word);
        }
        let word = self.map_for_good(size_of::<AtomicU64>())?;
        // SAFETY: it is zeroed, aligned, and never freed.
        Ok(self.alarm.get_or_init(|| unsafe { &*word.as_pointer() }))
    }

    /// The kernel for [`FaultChannel::end_replay`].
    pub(super) fn replay_ender(&'static self) -> Result<Handle<sys::CUfunction>> {
        let mut known = lock(&self.replay_ender);
        if let Some(ender) = *known {
            return Ok(ender);
        }
        let (latest, replays) =
            (offset_of!(FaultRecord, latest_failure), offset_of!(FaultRecord, replays));
        let ptx = format!(
            ".version 7.4\n.target sm_75\n.address_size 64
            .visible .entry ironwarp_end_replay(.param .u64 record) {{
                .reg .u64 %record;
                ld.param.u64 %record, [record];
                st.global.u64 [%record + {latest}], 0;
                red.global.add.u64 [%record + {replays}], 1;
                ret;
            }}\0"
        );
        let module = CudaModule::load(self, &[ptx])?;
        let ender = module.find(c"ironwarp_end_replay")?;
        mem::forget(module);
        Ok(*known.insert(ender))
    }
}

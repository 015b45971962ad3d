//! What a kernel has compiled to.

use crate::{
    backend::{Entry, Function},
    error::Result,
    gpu::Gpu,
    images,
    launch::{self, Count, Dims},
};
use ironwarp_abi::{FormName, MATHS_HEADER, NO_MATHS, Record, SnugForm, WARP_SIZE};
use std::fmt;

/// What a kernel compiles to for one device. `Display` gives a summary.
#[derive(Clone)]
#[non_exhaustive]
pub struct KernelReport {
    /// Its name in the PTX, which profilers show as its path.
    pub symbol: String,
    /// What it is built for, such as `sm_90a`.
    pub target: &'static str,
    /// Its PTX.
    pub ptx: &'static str,
    /// Its optimised LLVM IR, if it was built with `IRONWARP_DUMP`.
    pub ir: Option<&'static str>,
    /// `ironwarp`, if it calls a maths function that the GPU has no instruction for.
    pub maths_library: Option<&'static str>,
    /// Its shared memory for each block, besides what a launch asks for.
    pub shared_bytes: usize,
    /// `None` on the simulator, unless `ptxas` and `nvlink` are on the path.
    pub machine_code: Option<MachineCode>,
    /// The faster form that a kernel may have, for launches with a thread for each element.
    pub snug: Option<Box<KernelReport>>,
    /// The forms that the option `specialise` has added, in the order of its lists.
    pub specialised: Vec<KernelReport>,
    gpu: Gpu,
    function: &'static Function,
    entry: &'static dyn Entry,
}

/// What each thread of a kernel uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MachineCode {
    /// Its 32-bit registers.
    pub registers: u32,
    /// Its local memory, for spills and for arrays that are not in registers. Recursion takes more.
    pub stack_bytes: u32,
    /// The bytes that its code stores for want of registers. `None` if the assembler does not say.
    pub spill_bytes: Option<u32>,
}

/// The report for the current device.
pub fn report(record: &'static Record) -> Result<KernelReport> {
    let gpu = Gpu::current()?;
    let (function, image) = (&gpu.kernel(record)?.function, images::find(record)?.require(record)?);
    let variant = gpu.variant(record, image)?;
    let log = gpu.assembler_log(record, image, variant)?;
    let form = |symbol: String,
                ptx: &'static str,
                ir: Option<&&'static str>,
                entry: &'static dyn Entry| {
        let maths = ptx.lines().next().and_then(|line| line.strip_prefix(MATHS_HEADER));
        Result::<_>::Ok(KernelReport {
            machine_code: MachineCode::new(entry.usage()?, &log, &symbol),
            symbol,
            target: variant.target.name(),
            ptx,
            ir: ir.copied(),
            maths_library: maths.filter(|&it| it != NO_MATHS),
            shared_bytes: image.resources.static_shared_bytes,
            snug: None,
            specialised: Vec::new(),
            gpu,
            function,
            entry,
        })
    };
    let mut faster = Vec::new();
    for (at, &SnugForm { name, ptx }) in variant.snug.iter().enumerate() {
        let (symbol, ir) = (name.symbol(image.symbol).to_string(), variant.ir.get(1 + at));
        faster.push((name, form(symbol, ptx, ir, function.entry.form(name))?));
    }
    let snug = faster.iter().find(|it| it.0 == FormName::Snug).map(|it| Box::new(it.1.clone()));
    faster.retain(|it| matches!(it.0, FormName::Special(_)));
    Ok(KernelReport {
        snug,
        specialised: faster.into_iter().map(|it| it.1).collect(),
        ..form(image.symbol.into(), variant.ptx, variant.ir.first(), &*function.entry)?
    })
}

impl MachineCode {
    /// What the driver has `loaded` comes first, then the linker's figures, which include calls.
    fn new(loaded: Option<[u32; 2]>, log: &str, symbol: &str) -> Option<Self> {
        let is_ours =
            |part: &&str| part.trim_start_matches('\'').split(['\'', '\n']).next() == Some(symbol);
        let parts = || log.rsplit("Function properties for ").filter(is_ours);
        let figure =
            |unit| parts().find_map(|it| it.split_once(unit)?.0.rsplit(' ').next()?.parse().ok());
        let logged = || {
            Some([
                figure(" registers")?,
                figure(" stack,").or_else(|| figure(" bytes stack frame"))?,
            ])
        };
        let [registers, stack_bytes] = loaded.or_else(logged)?;
        let spill_bytes = if stack_bytes == 0 { Some(0) } else { figure(" bytes spill stores") };
        Some(Self { registers, stack_bytes, spill_bytes })
    }
}

impl KernelReport {
    /// The share of a multiprocessor's threads, from 0 to 1, that such blocks can fill.
    ///
    /// The simulator answers for an H100, and counts registers only if it has the [`MachineCode`].
    pub fn occupancy(&self, block: impl Dims, shared_bytes: impl Count) -> Result<f64> {
        let geometry = launch::one_block(self.gpu, self.function, block, shared_bytes)?;
        let (threads, registers) =
            (geometry.block_threads(), self.machine_code.map(|it| it.registers));
        let blocks = self.entry.multiprocessor_blocks(threads, geometry.shared_bytes, registers)?;
        let resident = blocks * threads.next_multiple_of(WARP_SIZE);
        Ok(f64::from(resident) / f64::from(self.gpu.limits().multiprocessor_threads))
    }

    fn summarise(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.machine_code {
            Some(MachineCode { registers, stack_bytes, spill_bytes }) => {
                write!(f, "\n  {registers} registers, {stack_bytes} bytes of stack")?;
                spill_bytes.map_or(Ok(()), |bytes| write!(f, ", {bytes} bytes spilled"))?;
            }
            None => write!(f, "\n  registers unknown, for want of `ptxas`")?,
        }
        let at = |threads: u32| {
            Some(format!("{:.0}% at {threads}", self.occupancy(threads, 0).ok()? * 100.0))
        };
        let shares: Vec<_> = [32, 128, 256, 512, 1024].into_iter().filter_map(at).collect();
        let bound = if self.machine_code.is_some() { "" } else { ", at most" };
        write!(f, "\n  occupancy by block size{bound}: {}", shares.join(", "))
    }
}

impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { function, target, shared_bytes, maths_library, .. } = self;
        write!(
            f,
            "kernel `{}` for {target}: {shared_bytes} bytes of shared memory, ",
            function.name
        )?;
        write!(f, "maths library: {}", maths_library.unwrap_or(NO_MATHS))?;
        self.summarise(f)?;
        self.snug
            .as_ref()
            .map_or(Ok(()), |snug| f.write_str("\nits snug form:").and_then(|()| snug.summarise(f)))
    }
}

impl fmt::Debug for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

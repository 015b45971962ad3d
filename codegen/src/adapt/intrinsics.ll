; The GPU bodies of the functions in `ironwarp_device::gpu`. Each is a single operation.

define i32 @ironwarp.thread_x() { %v = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()  ret i32 %v }
define i32 @ironwarp.thread_y() { %v = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()  ret i32 %v }
define i32 @ironwarp.thread_z() { %v = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()  ret i32 %v }
define i32 @ironwarp.block_x() { %v = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()  ret i32 %v }
define i32 @ironwarp.block_y() { %v = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()  ret i32 %v }
define i32 @ironwarp.block_z() { %v = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()  ret i32 %v }
define i32 @ironwarp.block_dim_x() { %v = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()  ret i32 %v }
define i32 @ironwarp.block_dim_y() { %v = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()  ret i32 %v }
define i32 @ironwarp.block_dim_z() { %v = call i32 @llvm.nvvm.read.ptx.sreg.ntid.z()  ret i32 %v }
define i32 @ironwarp.grid_dim_x() { %v = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()  ret i32 %v }
define i32 @ironwarp.grid_dim_y() { %v = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()  ret i32 %v }
define i32 @ironwarp.grid_dim_z() { %v = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.z()  ret i32 %v }
define i32 @ironwarp.lane() { %v = call i32 @llvm.nvvm.read.ptx.sreg.laneid()  ret i32 %v }

; No barrier starts as `.aligned`. A dependency's MIR may have been jump-threaded, which copies a barrier
; into several branches, and only these forms let a warp arrive by different routes.

define void @ironwarp.barrier() {
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  ret void
}
define i32 @ironwarp.barrier_count(i1 %vote) {
  %v = call i32 @llvm.nvvm.barrier.cta.red.popc.all(i32 0, i1 %vote)
  ret i32 %v
}
define i1 @ironwarp.barrier_and(i1 %vote) {
  %v = call i1 @llvm.nvvm.barrier.cta.red.and.all(i32 0, i1 %vote)
  ret i1 %v
}
define i1 @ironwarp.barrier_or(i1 %vote) {
  %v = call i1 @llvm.nvvm.barrier.cta.red.or.all(i32 0, i1 %vote)
  ret i1 %v
}

define void @ironwarp.fence_block() { call void @llvm.nvvm.membar.cta()  ret void }
define void @ironwarp.fence_device() { call void @llvm.nvvm.membar.gl()  ret void }
define void @ironwarp.fence_system() { call void @llvm.nvvm.membar.sys()  ret void }

define void @ironwarp.nanosleep(i32 %time) { call void @llvm.nvvm.nanosleep(i32 %time)  ret void }
define i32 @ironwarp.active_mask() { %v = call i32 @llvm.nvvm.activemask()  ret i32 %v }
define void @ironwarp.warp_sync(i32 %mask) {
  call void @llvm.nvvm.bar.warp.sync(i32 %mask)
  ret void
}
define i32 @ironwarp.shuffle(i32 %mask, i32 %value, i32 %lane) {
  %v = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %mask, i32 %value, i32 %lane, i32 31)
  ret i32 %v
}
define i32 @ironwarp.shuffle_up(i32 %mask, i32 %value, i32 %delta) {
  %v = call i32 @llvm.nvvm.shfl.sync.up.i32(i32 %mask, i32 %value, i32 %delta, i32 0)
  ret i32 %v
}
define i32 @ironwarp.shuffle_down(i32 %mask, i32 %value, i32 %delta) {
  %v = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 %mask, i32 %value, i32 %delta, i32 31)
  ret i32 %v
}
define i32 @ironwarp.shuffle_xor(i32 %mask, i32 %value, i32 %bits) {
  %v = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 %mask, i32 %value, i32 %bits, i32 31)
  ret i32 %v
}
define i32 @ironwarp.ballot(i32 %mask, i1 %vote) {
  %v = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %vote)
  ret i32 %v
}
define i32 @ironwarp.match_any(i32 %mask, i32 %value) {
  %v = call i32 @llvm.nvvm.match.any.sync.i32(i32 %mask, i32 %value)
  ret i32 %v
}

define float @ironwarp.atomic_add_f32(ptr %address, float %value) {
  %v = atomicrmw fadd ptr %address, float %value monotonic
  ret float %v
}
define double @ironwarp.atomic_add_f64(ptr %address, double %value) {
  %v = atomicrmw fadd ptr %address, double %value monotonic
  ret double %v
}
define i16 @ironwarp.atomic_add_f16(ptr %address, i16 %bits) {
  %value = bitcast i16 %bits to half  %old = atomicrmw fadd ptr %address, half %value monotonic
  %v = bitcast half %old to i16  ret i16 %v
}
define i16 @ironwarp.atomic_add_bf16(ptr %address, i16 %bits) {
  %value = bitcast i16 %bits to bfloat  %old = atomicrmw fadd ptr %address, bfloat %value monotonic
  %v = bitcast bfloat %old to i16  ret i16 %v
}

; `volatile`, which no atomic of Rust's is, keeps lowering from narrowing their scope to the device.
define i32 @ironwarp.system_exchange_32(ptr %address, i32 %current, i32 %new) {
  %r = cmpxchg volatile ptr %address, i32 %current, i32 %new monotonic monotonic
  %v = extractvalue { i32, i1 } %r, 0
  ret i32 %v
}
define i64 @ironwarp.system_exchange_64(ptr %address, i64 %current, i64 %new) {
  %r = cmpxchg volatile ptr %address, i64 %current, i64 %new monotonic monotonic
  %v = extractvalue { i64, i1 } %r, 0
  ret i64 %v
}

define void @ironwarp.escape(ptr %address) {
  call void asm sideeffect "", "l"(ptr %address) memory(inaccessiblemem: readwrite) nounwind willreturn
  ret void
}

define i64 @ironwarp.opaque(i64 %value) {
  %v = call i64 asm "mov.u64 $0, $1;", "=l,l"(i64 %value) memory(none) nounwind willreturn
  ret i64 %v
}

define i32 @ironwarp.narrow(i64 %value) {
  %v = call range(i32 0, -2147483648) i32 asm "cvt.u32.u64 $0, $1;", "=r,l"(i64 %value) memory(none) nounwind willreturn
  ret i32 %v
}

define i32 @ironwarp.narrow_index(i64 %value) {
  %v = call range(i32 0, 2147483647) i32 asm "cvt.u32.u64 $0, $1; // a thread's number", "=r,l"(i64 %value) memory(none) nounwind willreturn
  ret i32 %v
}

define void @ironwarp.freeze_8(ptr %p) { %v = load i8, ptr %p  %f = freeze i8 %v  store i8 %f, ptr %p  ret void }
define void @ironwarp.freeze_16(ptr %p) { %v = load i16, ptr %p  %f = freeze i16 %v  store i16 %f, ptr %p  ret void }
define void @ironwarp.freeze_32(ptr %p) { %v = load i32, ptr %p  %f = freeze i32 %v  store i32 %f, ptr %p  ret void }
define void @ironwarp.freeze_64(ptr %p) { %v = load i64, ptr %p  %f = freeze i64 %v  store i64 %f, ptr %p  ret void }

define i32 @ironwarp.dynamic_shared_bytes() {
  %v = call i32 @llvm.nvvm.read.ptx.sreg.dynamic_smem_size()
  ret i32 %v
}

define i1 @ironwarp.is_shared(ptr %p) { %v = call i1 @llvm.nvvm.isspacep.shared(ptr %p)  ret i1 %v }
define i1 @ironwarp.is_global(ptr %p) { %v = call i1 @llvm.nvvm.isspacep.global(ptr %p)  ret i1 %v }
define i32 @ironwarp.shared_address(ptr %p) {
  %shared = addrspacecast ptr %p to ptr addrspace(3)
  %v = ptrtoint ptr addrspace(3) %shared to i32
  ret i32 %v
}

define ptr @ironwarp.stack_pointer() { %v = call ptr @llvm.stacksave.p0()  ret ptr %v }

define void @ironwarp.exit() noreturn { call void @llvm.nvvm.exit()  unreachable }

; As assembly, so that these reads are not merged with the kernel's own and kept in registers.
define void @ironwarp.store_position(ptr %to) {
  call void asm sideeffect "{ .reg .b32 r; mov.u32 r, %ctaid.x; st.u32 [$0], r; mov.u32 r, %ctaid.y; st.u32 [$0+4], r; mov.u32 r, %ctaid.z; st.u32 [$0+8], r; mov.u32 r, %tid.x; st.u32 [$0+12], r; mov.u32 r, %tid.y; st.u32 [$0+16], r; mov.u32 r, %tid.z; st.u32 [$0+20], r; }", "l,~{memory}"(ptr %to)
  ret void
}

; What the maths library calls.

define float @ironwarp.maths.exp2(float %x) { %v = call float @llvm.nvvm.ex2.approx.ftz.f32(float %x)  ret float %v }
define float @ironwarp.maths.exp2_gradual(float %x) { %v = call float @llvm.nvvm.ex2.approx.f32(float %x)  ret float %v }
define float @ironwarp.maths.log2(float %x) { %v = call float @llvm.nvvm.lg2.approx.ftz.f(float %x)  ret float %v }
define float @ironwarp.maths.reciprocal(float %x) { %v = call float @llvm.nvvm.rcp.approx.ftz.f(float %x)  ret float %v }
define float @ironwarp.maths.reciprocal_root(float %x) { %v = call float @llvm.nvvm.rsqrt.approx.ftz.f(float %x)  ret float %v }
define double @ironwarp.maths.rough_reciprocal(double %x) { %v = call double @llvm.nvvm.rcp.approx.ftz.d(double %x)  ret double %v }
define double @ironwarp.maths.rough_reciprocal_root(double %x) { %v = call double @llvm.nvvm.rsqrt.approx.ftz.d(double %x)  ret double %v }
define float @ironwarp.maths.saturate(float %x) { %v = call float @llvm.nvvm.saturate.f(float %x)  ret float %v }
define float @ironwarp.maths.mul_add_down(float %a, float %b, float %c) {
  %v = call float @llvm.nvvm.fma.rm.f(float %a, float %b, float %c)
  ret float %v
}
define float @ironwarp.maths.fusable_product(float %a, float %b) { %v = fmul contract float %a, %b  ret float %v }
define i32 @ironwarp.maths.high_word(double %x) { %v = call i32 @llvm.nvvm.d2i.hi(double %x)  ret i32 %v }
define i32 @ironwarp.maths.low_word(double %x) { %v = call i32 @llvm.nvvm.d2i.lo(double %x)  ret i32 %v }
define double @ironwarp.maths.from_words(i32 %low, i32 %high) { %v = call double @llvm.nvvm.lohi.i2d(i32 %low, i32 %high)  ret double %v }

; Stand-ins for parts of `std`.

define void @ironwarp.black_box(ptr %value) {
  call void asm sideeffect "", "l,~{memory}"(ptr %value)
  ret void
}
define void @ironwarp.nothing() { ret void }

; These stay calls until their arguments have folded, and are then lowered for each kernel.

declare ptr @ironwarp.late.static_shared(i64, i64, i64, i64) memory(none) nounwind willreturn
declare ptr @ironwarp.late.dynamic_shared(i64) memory(none) nounwind willreturn
declare i64 @ironwarp.late.context_word(i64) memory(none) nounwind willreturn
declare ptr @ironwarp.late.heap() memory(none) nounwind willreturn
declare i1 @ironwarp.late.is_snug() memory(none) nounwind willreturn
declare i1 @ironwarp.late.is_always_flat() memory(none) nounwind willreturn
declare i32 @ironwarp.late.generation() memory(none) nounwind willreturn
declare i32 @ironwarp.late.first_registers() memory(none) nounwind willreturn
declare void @ironwarp.late.cooperate() nounwind
declare void @ironwarp.late.see_block() nounwind
declare void @ironwarp.late.see_grid() nounwind
declare void @ironwarp.late.assembly() nounwind
declare void @ironwarp.late.unroll(i32) memory(inaccessiblemem: readwrite) nomerge nounwind willreturn
declare void @ironwarp.late.at_start(ptr) memory(inaccessiblemem: readwrite) nomerge nounwind willreturn
declare void @ironwarp.late.at_end(ptr) memory(inaccessiblemem: readwrite) nomerge nounwind willreturn
declare ptr @ironwarp.late.stack_floor() memory(none) nounwind willreturn
declare i1 @ironwarp.late.defer_formatting(ptr, i32, ptr, ptr) nounwind

define i1 @ironwarp.defer_formatting(ptr %log, i32 %message, ptr %template, ptr %values) {
  %v = call i1 @ironwarp.late.defer_formatting(ptr %log, i32 %message, ptr %template, ptr %values)
  ret i1 %v
}
define ptr @ironwarp.heap() { %v = call ptr @ironwarp.late.heap()  ret ptr %v }
define i1 @ironwarp.is_snug() { %v = call i1 @ironwarp.late.is_snug()  ret i1 %v }
define i1 @ironwarp.is_always_flat() { %v = call i1 @ironwarp.late.is_always_flat()  ret i1 %v }
define i32 @ironwarp.generation() { %v = call i32 @ironwarp.late.generation()  ret i32 %v }
define i32 @ironwarp.first_registers() { %v = call i32 @ironwarp.late.first_registers()  ret i32 %v }
define void @ironwarp.assembly(ptr %template, ptr %list, ptr %operands) { call void @ironwarp.late.assembly()  ret void }
define void @ironwarp.unroll(i32 %times) { call void @ironwarp.late.unroll(i32 %times)  ret void }
define void @ironwarp.at_start(ptr %hook) { call void @ironwarp.late.at_start(ptr %hook)  ret void }
define void @ironwarp.at_end(ptr %hook) { call void @ironwarp.late.at_end(ptr %hook)  ret void }
define void @ironwarp.cooperate() { call void @ironwarp.late.cooperate()  ret void }
define void @ironwarp.see_block() { call void @ironwarp.late.see_block()  ret void }
define void @ironwarp.see_grid() { call void @ironwarp.late.see_grid()  ret void }
define ptr @ironwarp.stack_floor() { %v = call ptr @ironwarp.late.stack_floor()  ret ptr %v }
define ptr @ironwarp.static_shared(i64 %low, i64 %high, i64 %size, i64 %align) {
  %v = call ptr @ironwarp.late.static_shared(i64 %low, i64 %high, i64 %size, i64 %align)
  ret ptr %v
}
define ptr @ironwarp.dynamic_shared(i64 %align) {
  %v = call ptr @ironwarp.late.dynamic_shared(i64 %align)
  ret ptr %v
}
define i64 @ironwarp.context_word(i64 %index) {
  %v = call i64 @ironwarp.late.context_word(i64 %index)
  ret i64 %v
}

; `half`'s types, which hold their bits.

; It rounds an `f64` by its upper word alone, unless that is a NaN.
define double @ironwarp.upper_word(double %a) {
  %bits = bitcast double %a to i64  %upper = and i64 %bits, -4294967296  %x = bitcast i64 %upper to double
  %is_nan = fcmp uno double %a, 0.0  %v = select i1 %is_nan, double %a, double %x  ret double %v
}

define i16 @ironwarp.f16.from_f32(float %a) { %r = fptrunc float %a to half  %v = bitcast half %r to i16  ret i16 %v }
define float @ironwarp.f16.to_f32(i16 %a) { %x = bitcast i16 %a to half  %v = fpext half %x to float  ret float %v }
define i16 @ironwarp.f16.from_f64(double %a) {
  %x = call double @ironwarp.upper_word(double %a)  %r = fptrunc double %x to half
  %v = bitcast half %r to i16  ret i16 %v
}
define double @ironwarp.f16.to_f64(i16 %a) {
  %x = call float @ironwarp.f16.to_f32(i16 %a)  %v = fpext float %x to double  ret double %v
}
define i16 @ironwarp.f16.add(i16 %a, i16 %b) {
  %x = bitcast i16 %a to half  %y = bitcast i16 %b to half  %r = fadd half %x, %y
  %v = bitcast half %r to i16  ret i16 %v
}
define i16 @ironwarp.f16.sub(i16 %a, i16 %b) {
  %x = bitcast i16 %a to half  %y = bitcast i16 %b to half  %r = fsub half %x, %y
  %v = bitcast half %r to i16  ret i16 %v
}
define i16 @ironwarp.f16.mul(i16 %a, i16 %b) {
  %x = bitcast i16 %a to half  %y = bitcast i16 %b to half  %r = fmul half %x, %y
  %v = bitcast half %r to i16  ret i16 %v
}
define i16 @ironwarp.f16.div(i16 %a, i16 %b) {
  %x = bitcast i16 %a to half  %y = bitcast i16 %b to half  %r = fdiv half %x, %y
  %v = bitcast half %r to i16  ret i16 %v
}

define i16 @ironwarp.bf16.from_f32(float %a) { %r = fptrunc float %a to bfloat  %v = bitcast bfloat %r to i16  ret i16 %v }
define i16 @ironwarp.bf16.from_f32_bits(i32 %a) { %x = bitcast i32 %a to float  %v = call i16 @ironwarp.bf16.from_f32(float %x)  ret i16 %v }
define float @ironwarp.bf16.to_f32(i16 %a) { %x = bitcast i16 %a to bfloat  %v = fpext bfloat %x to float  ret float %v }
define i16 @ironwarp.bf16.from_f64(double %a) {
  %x = call double @ironwarp.upper_word(double %a)  %r = fptrunc double %x to bfloat
  %v = bitcast bfloat %r to i16  ret i16 %v
}
define double @ironwarp.bf16.to_f64(i16 %a) {
  %x = call float @ironwarp.bf16.to_f32(i16 %a)  %v = fpext float %x to double  ret double %v
}
define i16 @ironwarp.bf16.add(i16 %a, i16 %b) {
  %x = bitcast i16 %a to bfloat  %y = bitcast i16 %b to bfloat  %r = fadd bfloat %x, %y
  %v = bitcast bfloat %r to i16  ret i16 %v
}
define i16 @ironwarp.bf16.sub(i16 %a, i16 %b) {
  %x = bitcast i16 %a to bfloat  %y = bitcast i16 %b to bfloat  %r = fsub bfloat %x, %y
  %v = bitcast bfloat %r to i16  ret i16 %v
}
define i16 @ironwarp.bf16.mul(i16 %a, i16 %b) {
  %x = bitcast i16 %a to bfloat  %y = bitcast i16 %b to bfloat  %r = fmul bfloat %x, %y
  %v = bitcast bfloat %r to i16  ret i16 %v
}
define i16 @ironwarp.bf16.div(i16 %a, i16 %b) {
  %x = bitcast i16 %a to bfloat  %y = bitcast i16 %b to bfloat  %r = fdiv bfloat %x, %y
  %v = bitcast bfloat %r to i16  ret i16 %v
}

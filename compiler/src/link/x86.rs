//! Portable bodies for the x86 code that crates use without asking, as every x86-64 CPU has it.
//!
//! Most of `core::arch` is plain vector IR already. These are the rest of SSE and SSE2, other than
//! the approximate reciprocals, whose results differ from one CPU to the next.

use crate::{
    error::Result,
    llvm::{Builder, Instruction, Linkage, Module, TargetMachine},
};

/// A vector type.
#[derive(Clone, Copy)]
struct Lanes(u32, &'static str);

impl std::fmt::Display for Lanes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "<{} x {}>", self.0, self.1)
    }
}

impl Lanes {
    fn of(self, element: &'static str) -> Self {
        Self(self.0, element)
    }

    /// Its part of an overloaded intrinsic's name.
    fn suffix(self) -> String {
        format!("v{}{}", self.0, self.1.replace("float", "f32").replace("double", "f64"))
    }
}

const SINGLES: Lanes = Lanes(4, "float");
const DOUBLES: Lanes = Lanes(2, "double");

/// A function's result type, its parameters' types, and statements that compute `%r` from `%a`,
/// `%b` and `%c`.
struct Body(String, Vec<String>, String);

fn body<const N: usize>(
    result: impl ToString,
    parameters: [&dyn ToString; N],
    code: String,
) -> Body {
    Body(result.to_string(), parameters.iter().map(|it| it.to_string()).collect(), code)
}

pub(super) fn lower_intrinsics(machine: &TargetMachine, module: &mut Module<'_>) -> Result<()> {
    let mut text = String::new();
    let mut lowered = Vec::new();
    for function in module.functions().filter(|function| function.is_declaration()) {
        let name = function.name();
        let Some(Body(result, parameters, code)) =
            name.strip_prefix("llvm.x86.").and_then(portable)
        else {
            continue;
        };
        let parameters: Vec<_> =
            parameters.iter().zip('a'..).map(|(ty, name)| format!("{ty} %{name}")).collect();
        let value = if result == "void" { "" } else { "%r" };
        text += &format!(
            "define {result} @portable.{name}({}) alwaysinline {{\n{code}\nret {result} {value}\n}}\n",
            parameters.join(", ")
        );
        lowered.push(name);
    }
    if lowered.is_empty() {
        return Ok(());
    }
    let library = module.context().parse(&text)?;
    machine.retarget(&library);
    module.link(library)?;
    for name in lowered {
        if let (Some(host), Some(ours)) =
            (module.function(&name), module.function(&format!("portable.{name}")))
        {
            ours.set_linkage(Linkage::Internal);
            if host.value_type() == ours.value_type() {
                host.replace_uses_with(ours.value());
            }
        }
    }
    Ok(())
}

/// `black_box`, which is empty assembly in a register class that the GPU lacks, and a square root.
pub(super) fn lower_assembly(call: Instruction<'_>) {
    let [operand, callee] = call.operands().collect::<Vec<_>>()[..] else { return };
    let Some(template) = callee.as_assembly() else { return };
    let (module, ty) = (call.module(), call.ty());
    let black_box = module.function("ironwarp.black_box").filter(|it| *it != call.function());
    let words: Vec<_> = template.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    match (&words[..], ty.float_bits(), black_box) {
        ([], _, Some(ours)) if call.signature() == Some(ours.value_type()) => {
            call.set_operand(1, ours.value())
        }
        (["sqrtss", to, from], Some(bits @ 32), _) | (["sqrtsd", to, from], Some(bits @ 64), _)
            if to == from =>
        {
            let sqrt =
                module.function_or_declare(&format!("llvm.sqrt.f{bits}"), ty.returned_by(&[ty]));
            call.replace_with(Builder::before(call).call(sqrt, &[operand]).value());
        }
        _ => {}
    }
}

fn portable(name: &str) -> Option<Body> {
    let words: Vec<_> = name.split('.').collect();
    Some(match words[..] {
        ["sse" | "sse2", operation @ ("min" | "max" | "cmp"), kind] => lanewise(operation, kind)?,
        ["sse" | "sse2", operation, kind @ ("ss" | "sd")] => compare_scalars(operation, kind)?,
        ["sse2", "pmadd", "wd"] => multiply_add(),
        ["sse2", "psad", "bw"] => sum_differences(),
        ["sse2", "packsswb", "128"] => pack(Lanes(8, "i16"), "i8", -128, 127),
        ["sse2", "packuswb", "128"] => pack(Lanes(8, "i16"), "i8", 0, 255),
        ["sse2", "packssdw", "128"] => pack(Lanes(4, "i32"), "i16", -32_768, 32_767),
        ["sse2", operation, width] => shift(operation, width)?,
        ["sse" | "sse2", "sfence" | "lfence" | "mfence"] => {
            body("void", [], "fence seq_cst".into())
        }
        ["sse" | "sse2", operation] => convert(operation)?,
        ["addcarry", bits] => carry("add", bits),
        ["subborrow", bits] => carry("sub", bits),
        _ => return None,
    })
}

/// A `shufflevector` mask.
fn mask(indices: impl Iterator<Item = u32>) -> String {
    let indices: Vec<_> = indices.map(|index| format!("i32 {index}")).collect();
    format!("<{} x i32> <{}>", indices.len(), indices.join(", "))
}

fn lanewise(operation: &str, kind: &str) -> Option<Body> {
    let (v, int) = match kind {
        "ps" | "ss" => (SINGLES, "i32"),
        "pd" | "sd" => (DOUBLES, "i64"),
        _ => return None,
    };
    let (flags, ints) = (v.of("i1"), v.of(int));
    let mut code = if operation == "cmp" {
        let mut code = format!("%pick0 = fcmp oeq {v} %a, %b\n");
        for (n, predicate) in (1..).zip(["olt", "ole", "uno", "une", "uge", "ugt", "ord"]) {
            code += &format!(
                "%test{n} = fcmp {predicate} {v} %a, %b  %is{n} = icmp eq i8 %c, {n}
                %pick{n} = select i1 %is{n}, {flags} %test{n}, {flags} %pick{}\n",
                n - 1
            );
        }
        code + &format!(
            "%bits = sext {flags} %pick7 to {ints}  %all = bitcast {ints} %bits to {v}\n"
        )
    } else {
        // With a NaN or two zeros, the second operand wins.
        let predicate = if operation == "min" { "olt" } else { "ogt" };
        format!(
            "%first = fcmp {predicate} {v} %a, %b  %all = select {flags} %first, {v} %a, {v} %b\n"
        )
    };
    let is_scalar = kind.starts_with('s');
    let lanes = mask((0..v.0).map(|lane| if is_scalar && lane != 0 { v.0 + lane } else { lane }));
    code += &format!("%r = shufflevector {v} %all, {v} %a, {lanes}");
    Some(if operation == "cmp" { body(v, [&v, &v, &"i8"], code) } else { body(v, [&v, &v], code) })
}

fn compare_scalars(operation: &str, kind: &str) -> Option<Body> {
    let predicate = match operation.trim_start_matches('u').strip_prefix("comi")? {
        "neq" => "une".to_owned(),
        ordered => format!("o{ordered}"),
    };
    let v = if kind == "ss" { SINGLES } else { DOUBLES };
    let code = format!(
        "%all = fcmp {predicate} {v} %a, %b  %first = extractelement {} %all, i32 0  %r = zext i1 %first to i32",
        v.of("i1")
    );
    Some(body("i32", [&v, &v], code))
}

fn convert(operation: &str) -> Option<Body> {
    let (from, to) = operation.strip_prefix("cvt")?.split_once('2')?;
    let narrow = format!(
        "%narrow = fptrunc {DOUBLES} %{} to <2 x float>\n",
        if to == "ss" { 'b' } else { 'a' }
    );
    let widened = |pair: &str, v: Lanes| {
        format!("shufflevector {v} {pair}, {v} zeroinitializer, {}", mask(0..4))
    };
    let (int, bits) = match to {
        "ps" => {
            return Some(body(
                SINGLES,
                [&DOUBLES],
                narrow + "%r = " + &widened("%narrow", Lanes(2, "float")),
            ));
        }
        "ss" => {
            let insert = "%x = extractelement <2 x float> %narrow, i32 0  %r = insertelement <4 x float> %a, float %x, i32 0";
            return Some(body(SINGLES, [&SINGLES, &DOUBLES], narrow + insert));
        }
        "si" | "dq" => ("i32", 32),
        "si64" => ("i64", 64),
        _ => return None,
    };
    let v = if from.ends_with('s') { SINGLES } else { DOUBLES };
    let (ints, round) = (v.of(int), if from.starts_with('t') { "trunc" } else { "roundeven" });
    // A value that does not fit, or a NaN, gives the least integer.
    let least = -(1_i128 << (bits - 1));
    let code = format!(
        "%whole = call {v} @llvm.{round}.{}({v} %a)  %size = call {v} @llvm.fabs.{0}({v} %whole)
        %fits = fcmp olt {v} %size, splat ({} {}.0)  %ints = fptosi {v} %whole to {ints}
        %all = select {} %fits, {ints} %ints, {ints} splat ({int} {least})\n",
        v.suffix(),
        v.1,
        -least,
        v.of("i1"),
    );
    Some(match to {
        "dq" => body(Lanes(4, "i32"), [&v], code + "%r = " + &widened("%all", ints)),
        _ => body(int, [&v], code + &format!("%r = extractelement {ints} %all, i32 0")),
    })
}

fn shift(operation: &str, width: &str) -> Option<Body> {
    let widths =
        [("w", Lanes(8, "i16"), 16), ("d", Lanes(4, "i32"), 32), ("q", Lanes(2, "i64"), 64)];
    let (_, v, bits) = widths.into_iter().find(|(letter, ..)| *letter == width)?;
    let shifts = [("psll", "shl"), ("psrl", "lshr"), ("psra", "ashr")];
    let (_, instruction) = shifts.into_iter().find(|(name, _)| *name == operation)?;
    // The count is the low 64 bits, and one too large shifts everything out.
    let beyond = if instruction == "ashr" { "%shifted" } else { "zeroinitializer" };
    let code = format!(
        "%halves = bitcast {v} %b to <2 x i64>  %count = extractelement <2 x i64> %halves, i32 0
        %fits = icmp ult i64 %count, {bits}  %capped = select i1 %fits, i64 %count, i64 {}
        %back = insertelement <2 x i64> poison, i64 %capped, i32 0  %low = bitcast <2 x i64> %back to {v}
        %by = shufflevector {v} %low, {v} poison, {}
        %shifted = {instruction} {v} %a, %by  %r = select i1 %fits, {v} %shifted, {v} {beyond}",
        bits - 1,
        mask((0..v.0).map(|_| 0)),
    );
    Some(body(v, [&v, &v], code))
}

fn pack(v: Lanes, narrow: &'static str, least: i32, most: i32) -> Body {
    let both = Lanes(2 * v.0, v.1);
    let (suffix, int) = (both.suffix(), v.1);
    let code = format!(
        "%both = shufflevector {v} %a, {v} %b, {}
        %raised = call {both} @llvm.smax.{suffix}({both} %both, {both} splat ({int} {least}))
        %clamped = call {both} @llvm.smin.{suffix}({both} %raised, {both} splat ({int} {most}))
        %r = trunc {both} %clamped to {}",
        mask(0..both.0),
        both.of(narrow),
    );
    body(both.of(narrow), [&v, &v], code)
}

fn multiply_add() -> Body {
    let (v, wide) = (Lanes(8, "i16"), Lanes(8, "i32"));
    let half = |first: u32| {
        format!("shufflevector {wide} %products, {wide} poison, {}", mask((first..8).step_by(2)))
    };
    let code = format!(
        "%x = sext {v} %a to {wide}  %y = sext {v} %b to {wide}  %products = mul {wide} %x, %y
        %even = {}  %odd = {}  %r = add <4 x i32> %even, %odd",
        half(0),
        half(1),
    );
    body(Lanes(4, "i32"), [&v, &v], code)
}

fn sum_differences() -> Body {
    let (v, wide) = (Lanes(16, "i8"), Lanes(16, "i64"));
    let mut code = format!(
        "%high = call {v} @llvm.umax.v16i8({v} %a, {v} %b)  %low = call {v} @llvm.umin.v16i8({v} %a, {v} %b)
        %gaps = sub {v} %high, %low  %wide = zext {v} %gaps to {wide}
        %sum0 = shufflevector {wide} %wide, {wide} poison, {}\n",
        mask([0, 8].into_iter()),
    );
    for n in 1..8 {
        let (pair, sum) =
            (mask([n, n + 8].into_iter()), if n == 7 { "r".into() } else { format!("sum{n}") });
        code += &format!(
            "%pair{n} = shufflevector {wide} %wide, {wide} poison, {pair}  %{sum} = add <2 x i64> %sum{}, %pair{n}\n",
            n - 1
        );
    }
    body(Lanes(2, "i64"), [&v, &v], code)
}

fn carry(operation: &str, bits: &str) -> Body {
    let (int, pair) = (format!("i{bits}"), format!("{{ i8, i{bits} }}"));
    let code = format!(
        "%set = icmp ne i8 %a, 0  %in = zext i1 %set to i128  %x = zext {int} %b to i128  %y = zext {int} %c to i128
        %partial = {operation} i128 %x, %y  %whole = {operation} i128 %partial, %in  %value = trunc i128 %whole to {int}
        %above = lshr i128 %whole, {bits}  %bit = trunc i128 %above to i1  %out = zext i1 %bit to i8
        %first = insertvalue {pair} poison, i8 %out, 0  %r = insertvalue {pair} %first, {int} %value, 1"
    );
    body(&pair, [&"i8", &int, &int], code)
}

//! Turns each instruction into what it does. One function reads an instruction's syntax and gives its meaning.

mod arithmetic;
mod atomics;
mod barriers;
mod bits;
mod comparisons;
mod control;
mod conversions;
mod copies;
mod decoder;
mod floats;
mod function;
mod loads;
mod matrices;
mod mbarriers;
mod moves;
mod printf;
mod scope;
mod special;
mod system;
mod warps;
mod wgmma;

pub(crate) use function::compile;
pub(crate) use scope::{Symbol, Symbols, literal};
pub(crate) use system::SystemCall;

use crate::{code::Operation, error::Result};
use decoder::Decoder;

fn decode(it: &mut Decoder<'_, '_, '_>) -> Result<Operation> {
    match it.name {
        "add" | "sub" | "mul" | "mad" | "fma" | "div" if it.is_float() => floats::arithmetic(it),
        "abs" | "neg" if it.is_float() => floats::sign(it),
        "min" | "max" if it.is_float() => floats::extreme(it),
        "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => floats::function(it),
        "copysign" => floats::copy_sign(it),
        "testp" => floats::test(it),

        "add" | "sub" | "addc" | "subc" => arithmetic::sum(it),
        "mul" | "mad" | "madc" | "mul24" | "mad24" => arithmetic::product(it),
        "div" | "rem" => arithmetic::quotient(it),
        "abs" | "neg" => arithmetic::sign(it),
        "min" | "max" => arithmetic::extreme(it),
        "sad" => arithmetic::distance(it),
        "dp4a" | "dp2a" => arithmetic::dot_product(it),

        "and" | "or" | "xor" | "not" | "cnot" | "lop3" => bits::logic(it),
        "shl" | "shr" => bits::shift(it),
        "shf" => bits::funnel_shift(it),
        "popc" | "clz" | "brev" => bits::scan(it),
        "bfind" => bits::find_highest(it),
        "fns" => bits::find_nth(it),
        "bfe" => bits::extract(it),
        "bfi" => bits::insert(it),
        "bmsk" => bits::mask(it),
        "szext" => bits::extend(it),
        "prmt" => bits::permute(it),

        "setp" | "set" => comparisons::compare(it),
        "selp" => comparisons::select(it),
        "slct" => comparisons::select_by_sign(it),
        "cvt" => conversions::convert(it),

        "mov" => moves::copy(it),
        "cvta" => moves::convert_address(it),
        "isspacep" => moves::is_in_space(it),
        "mapa" | "getctarank" => moves::across_cluster(it),
        "alloca" | "stacksave" | "stackrestore" => moves::stack(it),

        "ld" | "ldu" => loads::load(it),
        "st" => loads::store(it),
        "prefetch" | "prefetchu" => loads::prefetch(it),
        "atom" | "red" => atomics::update(it),
        "fence" | "membar" => atomics::fence(it),
        "cp" => copies::copy(it),

        "bra" | "brx" => control::branch(it),
        "call" => control::call(it),
        "ret" | "exit" | "trap" | "brkpt" | "nanosleep" | "pmevent" => control::stop(it),

        "activemask" => warps::active_mask(it),
        "shfl" => warps::shuffle(it),
        "vote" => warps::vote(it),
        "match" => warps::matching(it),
        "redux" => warps::reduce(it),
        "elect" => warps::elect(it),
        "bar" | "barrier" => barriers::barrier(it),
        "mbarrier" => mbarriers::mbarrier(it),

        "ldmatrix" => matrices::load(it),
        "stmatrix" => matrices::store(it),
        "movmatrix" => matrices::transpose(it),
        "mma" => matrices::product(it),
        "wgmma" => wgmma::wgmma(it),
        "setmaxnreg" => wgmma::set_registers(it),
        _ => Err(it.unknown()),
    }
}

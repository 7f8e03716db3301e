//! Every primitive, at a range of types, in a graph of its own.

use waveproof_semantics::WaveSize;
use waveproof_semantics::ir::{Access, Approx, FloatFormat, Graph, Op, Reg, Space, Type, Value};

const WIDTHS: [u32; 7] = [1, 5, 16, 32, 33, 64, 128];
const RM: Type = Type::Bits(2);
/// The primitives without a payload, by name; [`Op::accepts`] says at which types each exists.
const NAMES: &str = "not and or xor add sub mul udiv urem shl lshr ashr popcount clz ctz reverse eq ult slt select concat \
    zext sext cast fneg fabs fquiet fsignal fflush is_nan is_signalling is_infinite is_zero is_denormal feq flt fle fadd \
    fmul fma fma_odd fdiv fsqrt fscale fround fconvert from_signed from_unsigned to_signed to_unsigned approx_rcp \
    approx_rsq approx_sqrt approx_exp2 approx_log2 approx_sin approx_cos approx_mac lane_id lane_bit ballot shuffle";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Signature {
    pub(super) op: Op,
    result: Type,
    args: Vec<Type>,
}

pub(super) fn signatures(wave: WaveSize) -> Vec<Signature> {
    let types: Vec<Type> = WIDTHS.map(Type::bits).into_iter().chain(FloatFormat::ALL.map(Type::Float)).collect();
    let mut all = Vec::new();
    for op in NAMES.split_whitespace().filter_map(Op::named).chain([0, 1, 17].map(Op::Extract)) {
        for (&result, &a) in types.iter().flat_map(|result| types.iter().map(move |a| (result, a))) {
            let shapes = [
                vec![],
                vec![a],
                vec![a, a],
                vec![a, Type::BOOL],
                vec![a, Type::B32],
                vec![a, RM],
                vec![a, a, RM],
                vec![a, Type::B32, RM],
                vec![a, a, a, RM],
                vec![Type::BOOL, a, a],
                vec![a, a, a, Type::B64, RM],
            ];
            for mut args in shapes.into_iter().filter(|args| op.accepts(result, args, wave.lanes())) {
                if op.can_underflow() {
                    args.splice(args.len() - 1.., [Type::Bits(3)]);
                }
                let signature = Signature { op, result, args };
                all.extend((!all.contains(&signature)).then_some(signature));
            }
        }
    }
    for (space, (bytes, per_lane)) in Space::ALL
        .into_iter()
        .flat_map(|space| [(1, true), (2, false), (4, true), (8, false)].map(|shape| (space, shape)))
    {
        let access = Access { space, bytes, per_lane: per_lane || space == Space::Scratch };
        all.extend([Op::Store(access), Op::Atomic(access)].map(|op| Signature {
            op,
            result: Type::Bits(8 * bytes),
            args: Vec::new(),
        }));
    }
    all
}

/// A value of a type, from registers of its own.
fn input(g: &mut Graph, position: usize, ty: Type, per_lane: bool) -> Value {
    let reg = |dword: u32| {
        if per_lane {
            Reg::Vgpr(4 * position as u16 + dword as u16)
        } else {
            Reg::Sgpr(4 * position as u8 + dword as u8)
        }
    };
    let dwords: Vec<Value> = (0..ty.width().div_ceil(32)).map(|dword| g.input(reg(dword))).collect();
    let whole = dwords[1..].iter().fold(dwords[0], |low, &high| g.concat(high, low));
    let bits = g.zext(whole, ty.width());
    g.cast(bits, ty)
}

/// The values to compare.
pub(super) fn build(g: &mut Graph, signature: &Signature) -> Vec<Value> {
    let (Op::Store(access) | Op::Atomic(access)) = signature.op else {
        let mut args: Vec<Value> =
            signature.args.iter().enumerate().map(|(position, &ty)| input(g, position, ty, true)).collect();
        if signature.op == Op::Approx(Approx::Mac) {
            args[3] = g.int(64, 1);
        }
        return vec![g.add_unsimplified(signature.op, signature.result, &args)];
    };
    // Addresses near the wrap-around, so that accesses overlap at every alignment.
    let [written, read] = [0, 1].map(|position| {
        let near = input(g, position, Type::Bits(4), access.per_lane);
        g.sext(near, access.space.address_width())
    });
    let (ty, memory, always) = (signature.result, g.input(Reg::Memory(access.space)), g.truth(true));
    let (enable, value) = (input(g, 2, Type::BOOL, access.per_lane), input(g, 3, ty, access.per_lane));
    let (after, old) = if signature.op == Op::Store(access) {
        (g.add_node(signature.op, Type::Memory, &[memory, written, enable, value]), None)
    } else {
        let bound = g.bound(ty, access.per_lane);
        let update = g.sub(value, bound);
        let atomic = g.add_node(signature.op, ty, &[memory, written, enable, bound, update]);
        (g.add_node(Op::After, Type::Memory, &[atomic]), Some(atomic))
    };
    [written, read]
        .map(|address| g.add_node(Op::Load(access), ty, &[after, address, always]))
        .into_iter()
        .chain(old)
        .collect()
}

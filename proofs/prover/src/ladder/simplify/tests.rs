//! Every rewriting is held against the evaluator, on random code that is made of what the rewritings look for.

use fastrand::Rng;
use waveproof_semantics::ir::{Access, Class, FloatFormat, Space, Type};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Arch, Mode, Target, WaveSize};
use waveproof_smt::Collisions;

use super::*;
use crate::witness::{Generator, Plan, Sample};

const PROGRAMS: u64 = 240;
const SAMPLES: usize = 10;

/// `V` is a VGPR and `W` a pair, `S` an SGPR and `M` a mask, `#` the width of a mask, and `K` a small number.
const INTEGERS: &[&str] = &[
    "v_add_nc_u32 V, V, V",
    "v_sub_nc_u32 V, K, V",
    "v_lshlrev_b32 V, K, V",
    "v_lshrrev_b32 V, 2K, V",
    "v_ashrrev_i32 V, 31, V",
    "v_and_b32 V, 0xKf, V",
    "v_or_b32 V, K, V",
    "v_mul_lo_u32 V, V, K",
    "v_mov_b32 V, S",
    "v_mov_b32 V, 0",
    "v_lshlrev_b64 W, K, W",
    "v_add_co_u32 v0, M0, V, V ; v_add_co_ci_u32_e64 v1, M, V, V, M0",
    "v_add_co_u32 v2, M0, v0, K ; v_add_co_ci_u32_e64 v3, M, v1, 0, M0",
    "s_add_u32 s0, S, S ; s_addc_u32 s1, S, S",
    "v_cmp_eq_u64_e64 M, W, W",
];
const LANES: &[&str] = &[
    "v_cmp_lt_u32_e64 M, V, V",
    "v_cmpx_lt_i32_e64 V, V",
    "v_cndmask_b32_e64 V, V, V, M",
    "s_and_saveexec_b# M, M",
    "s_or_saveexec_b# M, -1",
    "s_or_b# X, X, M",
    "s_xor_b# X, X, M",
    "s_and_b# M, M, X",
    "s_and_not1_b# M, M, M",
    "s_cselect_b# M, -1, 0",
    "s_wqm_b# X, X",
    "s_mov_b32 S, S",
    "v_writelane_b32 V, S, K",
    "v_readlane_b32 S, V, K",
    "v_mov_b32_dpp V, V quad_perm:[1,0,3,3] fi:1",
    "v_mov_b32_dpp V, V row_xmask:K",
    "skip",
    "skip",
];
const MEMORY: &[&str] = &[
    "scratch_store_b32 off, V, s8 offset:K",
    "scratch_store_b8 off, V, s8 offset:K",
    "scratch_load_b32 V, off, s8 offset:K",
    "scratch_load_u16 V, off, s8 offset:K",
    "global_store_b32 v[6:7], V, off offset:K",
    "global_store_b64 W, W, off",
    "global_load_b32 V, v[6:7], off offset:K",
    "global_load_b64 W, W, off offset:K",
    "global_load_b32 V, V, s[0:1]",
    "s_load_b32 S, s[0:1], 0x4",
    "ds_store_b32 v6, V offset:K",
    "ds_load_b32 V, v6 offset:K",
    "global_atomic_max_u32 V, v[6:7], V, off glc",
];
const FLOATS: &[&str] = &[
    "v_add_f32 V, V, V",
    "v_mul_f32_e64 V, -V, |V|",
    "v_fma_f32 V, V, V, V",
    "v_mul_f32 V, 1.0, V",
    "v_mul_f32 V, -1.0, V",
    "v_add_f32 V, 0x80000000, V",
    "v_max_f32 V, V, V",
    "v_min_f32 V, V, V",
    "v_xor_b32 V, 0x80000000, V",
    "v_and_b32 V, 0x7fffffff, V",
    "v_cvt_f16_f32 V, V",
    "v_cvt_i32_f32 V, V",
    "v_rcp_f32 V, V",
    "v_cmp_lt_f32_e64 M0, V, V ; v_cndmask_b32_e64 V, V, V, M0",
];

fn random_lines(random: &mut Rng, wave: WaveSize, kinds: &[&[&str]]) -> Vec<String> {
    let mask =
        |first: u8| if wave == WaveSize::W32 { format!("s{first}") } else { format!("s[{first}:{}]", first + 1) };
    let mut lines = Vec::new();
    for _ in 0..random.usize(4..24) {
        let kind = kinds[random.usize(..kinds.len())];
        let pattern = kind[random.usize(..kind.len())].replace("M0", &mask(2));
        let fill = |letter: char| match letter {
            'V' => format!("v{}", random.u8(..4)),
            'W' => ["v[0:1]", "v[2:3]"][random.usize(..2)].into(),
            'S' => format!("s{}", random.u8(..6)),
            'M' => mask(2 * random.u8(..3)),
            'X' => if wave == WaveSize::W32 { "exec_lo" } else { "exec" }.into(),
            '#' => wave.lanes().to_string(),
            'K' => random.u8(..6).to_string(),
            other => other.into(),
        };
        lines.extend(pattern.chars().map(fill).collect::<String>().split(" ; ").map(str::to_owned));
    }
    lines
}

/// The state after some lines. `skip` jumps over the next two if no lane is active.
fn run(g: &mut Graph, target: Target, lines: &[String]) -> State {
    let (codec, semantics) = (waveproof_encoding::codec(target), waveproof_snapshots::semantics(target.arch()));
    let mut state = State::with_mode(
        g,
        target.arch(),
        if lines.len().is_multiple_of(2) { Mode::default() } else { Mode::STANDARD },
    );
    let stack = g.var(Type::bits(12), false);
    state.set(Reg::Sgpr(8), g.zext(stack, 32));
    let mut skipped: Option<(usize, State)> = None;
    for (index, line) in lines.iter().enumerate() {
        if line == "skip" {
            skipped = Some((index + 2, state.clone()));
        } else {
            semantics
                .lift(g, &mut state, &codec.parse(line).unwrap_or_else(|error| panic!("{line}: {error}")))
                .unwrap();
        }
        if let Some((_, before)) = skipped.take_if(|skipped| skipped.0 == index) {
            let exec = before.exec(g);
            let is_idle = g.with(Op::Eq, exec, 0);
            for (reg, new) in state.clone().iter().filter(|(reg, _)| !matches!(reg, Reg::Memory(_))) {
                let old = before.get(g, reg);
                state.set(reg, g.select(is_idle, old, new));
            }
        }
    }
    state
}

/// The registers that the lines use, and some of each memory.
fn results(g: &mut Graph, state: &State) -> Vec<Value> {
    let registers = (0..4).map(Reg::Vgpr).chain((0..6).map(Reg::Sgpr)).chain([Reg::Scc, Reg::EXEC_LO]);
    let mut results = Vec::from_iter(registers.map(|reg| state.get(g, reg)));
    let (low, high, stack) = (g.input(Reg::Vgpr(6)), g.input(Reg::Vgpr(7)), state.get(g, Reg::Sgpr(8)));
    for (space, address) in [(Space::Global, g.concat(high, low)), (Space::Scratch, stack)] {
        let args = [state.get(g, Reg::Memory(space)), address, g.truth(true)];
        results.push(g.add_node(Op::Load(Access { space, bytes: 8, per_lane: true }), Type::B64, &args));
    }
    results
}

fn samples(g: &Graph, plan: &Plan, seed: u64) -> Vec<Sample> {
    let mut generator = Generator::new(g, plan, seed);
    (0..SAMPLES).map(|trial| generator.sample(g, &plan.leaves, trial)).collect()
}

fn target(seed: u64) -> Target {
    Target::new(Arch::Rdna3, if seed.is_multiple_of(2) { WaveSize::W32 } else { WaveSize::W64 }).unwrap()
}

#[test]
fn values_keep_their_bits_wherever_they_matter() {
    let mut changes = 0;
    for seed in 0..PROGRAMS {
        let (target, mut random) = (target(seed), Rng::with_seed(seed));
        let kinds: [&[&[&str]]; 4] = [&[INTEGERS], &[LANES], &[LANES, MEMORY], &[INTEGERS, LANES, MEMORY]];
        let lines = random_lines(&mut random, target.wave(), kinds[seed as usize / 2 % 4]);
        let collisions = if random.bool() { Collisions::Absent } else { Collisions::AnyOrder };
        let (mut g, mut simplifier) = (Graph::new(target.wave()), Simplifier::default());
        let state = run(&mut g, target, &lines);
        let (given, exec) = (results(&mut g, &state), state.exec(&mut g));
        let active = g.lane_bit(exec);

        let exact = simplifier.usual_forms(&mut g, &given, collisions);
        let narrow = simplifier.in_context(&mut g, &Vec::from_iter(exact.iter().map(|&value| (value, active))));
        let narrow = simplifier.usual_forms(&mut g, &narrow, collisions);
        changes += usize::from(given != exact && exact != narrow);

        let own = Plan::new(&g, given.iter().copied());
        let plan = Plan::new(&g, [&given[..], &exact, &narrow, &[active]].concat());
        for sample in samples(&g, &plan, seed) {
            if collisions == Collisions::Absent && own.evaluate(&g, &sample).has_race() {
                continue;
            }
            let values = plan.evaluate(&g, &sample);
            for (index, lane) in (0..given.len()).flat_map(|index| (0..g.wave().lanes()).map(move |lane| (index, lane)))
            {
                let [given, exact, narrow] = [given[index], exact[index], narrow[index]];
                assert!(g.node(exact).per_lane <= g.node(given).per_lane, "result {index} of {lines:#?}");
                let [given, exact, narrow, active] = [given, exact, narrow, active].map(|it| values.get(it, lane));
                assert!(given == exact && (given == narrow || active == 0), "result {index} of {lines:#?}");
            }
        }
    }
    assert!(changes > PROGRAMS as usize / 4, "only {changes} programs were rewritten");
}

#[test]
fn an_input_on_which_the_sides_differ_stays_one() {
    let mut differences = 0;
    for seed in 0..PROGRAMS {
        let (target, mut random) = (target(seed), Rng::with_seed(seed));
        let kinds: &[&[&str]] = if seed % 4 < 2 { &[FLOATS] } else { &[FLOATS, LANES] };
        let first = random_lines(&mut random, target.wave(), kinds);
        let (mut second, changed) = (first.clone(), random.usize(..first.len()));
        second[changed] = random_lines(&mut random, target.wave(), kinds).swap_remove(0);
        let mut graph = Graph::new(target.wave());
        let states = [&first, &second].map(|lines| run(&mut graph, target, lines));

        for reg in (0..4).map(Reg::Vgpr).chain((2..4).map(Reg::Sgpr)) {
            let mut g = graph.clone();
            let bits = states.each_ref().map(|state| state.get(&mut g, reg));
            let floats = bits.map(|bits| g.cast(bits, Type::Float(FloatFormat::F32)));
            let [a, b] = floats.map(|float| g.is(Class::Nan, float));
            let excused = if matches!(reg, Reg::Vgpr(_)) { g.and(a, b) } else { g.truth(false) };
            let output = Output { place: Place::Register([reg; 2]), ..Output::claim(bits, g.not(excused)) };
            let mut goal =
                Goal { graph: g, assumptions: Vec::new(), outputs: vec![output], collisions: Collisions::AnyOrder };
            simplify(&mut goal, Instant::now() + Duration::from_secs(600));

            let plan = Plan::new(&goal.graph, goal.roots().into_iter().chain(bits).chain([output.enable]));
            for sample in samples(&goal.graph, &plan, seed).iter().filter(|_| bits[0] != bits[1]) {
                let values = plan.evaluate(&goal.graph, sample);
                let differs = |output: &Output| {
                    let get = |lane| [output.enable, output.bits[0], output.bits[1]].map(|it| values.get(it, lane));
                    (0..target.wave().lanes()).map(get).any(|[enable, first, second]| enable == 1 && first != second)
                };
                differences += usize::from(differs(&output));
                assert!(!differs(&output) || goal.outputs.iter().any(differs), "{reg:?} of {first:#?} and {second:#?}");
            }
        }
    }
    assert!(differences > PROGRAMS as usize, "only {differences} inputs differ");
}

//! The sanitizer against the definition of a race, on random kernels of loads, stores and barriers.

use fastrand::Rng;
use waveproof::Arch;
use waveproof::assembly::assemble;
use waveproof::emulator::{Device, FindingKind, Kernel, Launch, LaunchError, RawKernel};

const WORKGROUPS: u32 = 3;
const WAVES: u32 = 3;

/// Work-item `i` of workgroup `g` reaches `((i ^ flip) << shift) + g * apart + offset`.
#[derive(Clone, Copy, Debug)]
struct Access {
    /// How many barriers come before it.
    phase: u32,
    is_global: bool,
    is_store: bool,
    bytes: u32,
    flip: u32,
    shift: u32,
    apart: u32,
    offset: u32,
    /// The only workgroup that makes it.
    only: Option<u32>,
}

impl Access {
    fn random(random: &mut Rng, phase: u32) -> Access {
        let (is_global, is_store, bytes) = (random.bool(), random.u8(..3) == 0, 1u32 << random.u32(..3));
        let mut one_of = |choices: &[u32]| choices[random.usize(..choices.len())];
        let (flip, shift) = (one_of(&[0, 0, 0, 5, 32]), one_of(&[2, 2, 2, bytes.ilog2()]));
        let apart = if is_global { one_of(&[1024, 1024, 1024, 0]) } else { 0 };
        let (offset, only) = (one_of(&[0, 0, bytes, 512, 3584]), one_of(&[0, 2, 9, 9, 9, 9]));
        Access { phase, is_global, is_store, bytes, flip, shift, apart, offset, only: (only < 9).then_some(only) }
    }

    /// No two stores, waves or workgroups store the same byte, since that would be no race.
    fn code(self, number: usize) -> String {
        let Access { bytes, flip, shift, apart, offset, .. } = self;
        let size = if self.is_store || bytes == 4 { format!("b{}", 8 * bytes) } else { format!("u{}", 8 * bytes) };
        let access = match (self.is_global, self.is_store) {
            (true, true) => format!("global_store_{size} v1, v2, s[4:5] offset:{offset}"),
            (true, false) => format!("global_load_{size} v3, v1, s[4:5] offset:{offset}"),
            (false, true) => format!("ds_store_{size} v1, v2 offset:{offset}"),
            (false, false) => format!("ds_load_{size} v3, v1 offset:{offset}"),
        };
        let skip = self.only.map_or(String::new(), |only| format!("s_cmp_eq_u32 s2, {only}\ns_cbranch_scc0 l{number}"));
        format!(
            "{skip}\nv_xor_b32 v1, {flip}, v0\ns_mul_i32 s6, s2, {apart}\nv_lshl_add_u32 v1, v1, {shift}, s6
            v_add_nc_u32 v2, {}, v4\nv_mul_lo_u32 v2, 0x01010101, v2\n{access}\ns_waitcnt 0\nl{number}:\n",
            1 + 16 * number
        )
    }

    /// Each byte that it reaches, with the workgroup and the wave that reach it.
    fn reached(self) -> impl Iterator<Item = (u32, u32, u32)> {
        let groups = (0..WORKGROUPS).filter(move |&group| self.only.is_none_or(|only| only == group));
        groups.flat_map(|group| (0..32 * WAVES).map(move |item| (group, item))).flat_map(move |(group, item)| {
            let start = ((item ^ self.flip) << self.shift) + group * self.apart + self.offset;
            (start..start + self.bytes).map(move |byte| (byte, group, item / 32))
        })
    }

    fn races_with(self, other: Access) -> bool {
        let mut theirs = vec![Vec::new(); 8192];
        other.reached().for_each(|(byte, group, wave)| theirs[byte as usize].push((group, wave)));
        let is_unordered = |(group, wave), &(other_group, other_wave): &(u32, u32)| match group == other_group {
            true => wave != other_wave && self.phase == other.phase,
            false => self.is_global,
        };
        self.is_global == other.is_global
            && (self.is_store || other.is_store)
            && self
                .reached()
                .any(|(byte, group, wave)| theirs[byte as usize].iter().any(|it| is_unordered((group, wave), it)))
    }
}

#[test]
fn a_race_is_found_just_if_there_is_one() {
    let (count, mut racy) = (std::env::var("WAVEPROOF_SWEEP").map_or(200, |count| count.parse().unwrap()), 0);
    for seed in 0..count {
        let (mut random, mut accesses) = (Rng::with_seed(seed), Vec::<Access>::new());
        let mut text =
            "s_load_b64 s[4:5], s[0:1], 0\nv_lshrrev_b32 v4, 5, v0\nv_lshl_add_u32 v4, s2, 2, v4\ns_waitcnt 0\n"
                .to_owned();
        for number in 0..random.usize(2..8) {
            let has_barrier = random.u8(..3) == 0;
            let phase = accesses.last().map_or(0, |last| last.phase) + u32::from(has_barrier);
            accesses.push(Access::random(&mut random, phase));
            text += &(if has_barrier { "s_barrier\n" } else { "" }.to_owned() + &accesses[number].code(number));
        }
        let has_race = accesses.iter().any(|one| accesses.iter().any(|&other| one.races_with(other)));
        let kernel = Kernel::from_code(Arch::Rdna3, &assemble(Arch::Rdna3, &text).unwrap(), &RawKernel::default());
        let mut device = Device::new();
        let launch = Launch::new([WORKGROUPS, 1, 1], [32 * WAVES, 1, 1]).buffer(device.allocate::<u8>(8192).unwrap());
        for launch in [launch.clone(), launch.seed(seed)] {
            let is_found = match device.launch(&kernel, &launch.sanitize(true)) {
                Ok(_) => false,
                Err(LaunchError::Findings(found)) => found.list.iter().any(|it| it.kind == FindingKind::Race),
                Err(error) => panic!("{error}"),
            };
            assert_eq!(is_found, has_race, "seed {seed}: {accesses:#?}");
        }
        racy += u64::from(has_race);
    }
    assert!((count / 4..count * 3 / 4).contains(&racy), "{racy} of {count} have a race");
}

"""Random functions in LLVM's MIR, as they are after register allocation and before the wait pass.

Each draws its operands from a few registers, so that its instructions often depend on each other. In a template, `{v2}`
is a pair of VGPRs, `{a4}` four AGPRs, `{s1}` an SGPR and `{m}` a lane mask.
"""

from __future__ import annotations

import random
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Chip:
    """A chip in one wave size."""

    name: str
    wave: int
    is_expert: bool = False

    @property
    def is_cdna(self) -> bool:
        return self.name.startswith("gfx9")

    def __str__(self) -> str:
        return f"{self.name} wave{self.wave}" + (" expert" if self.is_expert else "")


CHIPS = [
    *(Chip(name, wave) for name in ("gfx1100", "gfx1150", "gfx1201") for wave in (32, 64)),
    Chip("gfx1201", 32, is_expert=True),
    Chip("gfx942", 64),
    Chip("gfx950", 64),
]

E = "implicit $exec"
F = "implicit $mode, implicit $exec"
COMMON = [
    f"{{v1}} = V_ADD_F32_e32 {{v1}}, {{v1}}, {F}",
    f"{{v1}} = V_MUL_F32_e32 {{s1}}, {{v1}}, {F}",
    f"{{v1}} = V_XOR_B32_e32 {{v1}}, {{v1}}, {E}",
    f"{{v1}} = V_FMA_F32_e64 0, {{v1}}, 0, {{v1}}, 0, {{v1}}, 0, 0, {F}",
    f"{{v2}} = V_FMA_F64_e64 0, {{v2}}, 0, {{v2}}, 0, {{v2}}, 0, 0, {F}",
    f"{{v1}} = V_RCP_F32_e32 {{v1}}, {F}",
    f"{{v1}} = V_SQRT_F32_e32 {{v1}}, {F}",
    f"{{m}} = V_CMP_EQ_U32_e64 {{v1}}, {{v1}}, {E}",
    f"{{vcc}} = V_CMP_LT_U32_e64 {{s1}}, {{v1}}, {E}",
    f"{{v1}} = V_CNDMASK_B32_e64 0, {{v1}}, 0, {{v1}}, {{m}}, {E}",
    f"{{v1}} = V_CNDMASK_B32_e64 0, {{v1}}, 0, {{v1}}, {{vcc}}, {E}",
    f"{{v1}}, {{m}} = V_ADDC_U32_e64 {{v1}}, {{v1}}, {{m}}, 0, {E}",
    f"{{v1}} = V_DIV_FMAS_F32_e64 0, {{v1}}, 0, {{v1}}, 0, {{v1}}, 0, 0, implicit $mode, implicit $vcc, {E}",
    "{s1} = V_READLANE_B32 {v1}, {s1}",
    f"{{s1}} = V_READFIRSTLANE_B32 {{v1}}, {E}",
    "{same} = V_WRITELANE_B32 {s1}, 3, {same}",
    f"{{same}} = V_MOV_B32_dpp {{same}}, {{v1}}, 273, 15, 15, 0, {E}",
    "{s1} = S_ADD_U32 {s1}, {s1}, implicit-def $scc",
    "{s1} = S_MOV_B32 7",
    "{exec} = S_MOV_B{wave} {m}",
    "{s1} = S_LOAD_DWORD_IMM {s2}, 0, 0",
    "{s4} = S_LOAD_DWORDX4_IMM {s2}, 16, 0",
    f"{{v1}} = GLOBAL_LOAD_DWORD {{v2}}, 0, 0, {E}",
    f"{{v4}} = GLOBAL_LOAD_DWORDX4_SADDR {{s2}}, {{v1}}, 0, 0, {E}",
    f"GLOBAL_STORE_DWORD {{v2}}, {{v1}}, 0, 0, {E}",
    f"GLOBAL_STORE_DWORDX4 {{v2}}, {{v4}}, 0, 0, {E}",
    f"{{v1}} = GLOBAL_ATOMIC_ADD_RTN {{v2}}, {{v1}}, 0, 1, {E}",
    f"{{v1}} = FLAT_LOAD_DWORD {{v2}}, 0, 0, {E}, implicit $flat_scr",
    f"{{v1}} = BUFFER_LOAD_DWORD{{buffer}}_OFFEN {{v1}}, {{s4}}, {{s1}}, 0, 0, 0, {E}",
    f"{{v1}} = DS_READ_B32_gfx9 {{v1}}, 0, 0, {E}",
    f"{{v2}} = DS_READ_B64_gfx9 {{v1}}, 0, 0, {E}",
    f"DS_WRITE_B32_gfx9 {{v1}}, {{v1}}, 0, 0, {E}",
]
RDNA = [
    f"V_CMPX_EQ_U32_nosdst_e32 {{v1}}, {{v1}}, implicit-def $exec, {E}",
    f"{{same}} = V_PERMLANE16_B32_e64 0, {{v1}}, 0, {{s1}}, 0, 0, {{same}}, 0, {E}",
    f"EXP 0, {{v1}}, {{v1}}, {{v1}}, {{v1}}, 0, 0, 15, {E}",
    f"{{v1}} = V_INTERP_P10_F32_inreg 0, {{v1}}, 0, {{v1}}, 0, {{v1}}, 0, 7, implicit $m0, {E}, implicit $mode",
]
SAMPLE = "{v1}, $sgpr40_sgpr41_sgpr42_sgpr43_sgpr44_sgpr45_sgpr46_sgpr47, {s4}, 15, 0, 0, 0, 0, 0, 0, 0, 0, " + E
GFX11 = [
    f"{{v1}} = LDS_PARAM_LOAD 0, 0, 0, implicit $m0, {E}",
    f"{{v4}} = IMAGE_SAMPLE_V4_V1_gfx11 {SAMPLE} :: (load (s128))",
    f"{{result}} = V_WMMA_F32_16X16X16_F16_twoaddr_w{{wave}} 8, {{w8}}, 8, {{w8}}, 8, {{result}}, 0, 0, {E}",
]
GFX12 = [
    f"{{v1}} = DS_PARAM_LOAD 0, 0, 0, 1, implicit $m0, {E}",
    f"{{v4}} = IMAGE_SAMPLE_V4_V1_gfx12 {SAMPLE} :: (load (s128))",
    f"{{result}} = V_WMMA_F32_16X16X16_F16_w{{wave}}_twoaddr 8, {{factor}}, 8, {{factor}}, 8, {{result}}, 0, 0, {E}",
]
CDNA = [
    f"V_CMPX_EQ_U32_e32 {{v1}}, {{v1}}, implicit-def $vcc, implicit-def $exec, {E}",
    f"{{v1}} = V_DOT2_F32_F16 8, {{v1}}, 8, {{v1}}, 8, {{v1}}, 0, 0, 0, 0, 0, {F}",
    f"{{v1}} = V_MOV_B32_sdwa 0, {{v1}}, 0, 5, 0, 6, {E}",
    f"{{a1}} = V_ACCVGPR_WRITE_B32_e64 {{v1}}, {E}",
    f"{{v1}} = V_ACCVGPR_READ_B32_e64 {{a1}}, {E}",
    f"{{a4}} = V_MFMA_F32_4X4X1F32_e64 {{v1}}, {{v1}}, {{a4}}, 0, 0, 0, {F}",
    f"{{a4}} = V_MFMA_F32_16X16X4F32_e64 {{v1}}, {{a1}}, {{a4}}, 0, 0, 0, {F}",
    f"{{v4}} = V_MFMA_F32_16X16X16F16_vgprcd_e64 {{v2}}, {{v2}}, {{v4}}, 0, 0, 0, {F}",
    f"{{a4}} = V_MFMA_I32_4X4X4I8_e64 {{v1}}, {{v1}}, {{a4}}, 0, 0, 0, {F}",
    f"{{a16}} = V_MFMA_F32_32X32X8F16_mac_e64 {{v2}}, {{v2}}, {{a16}}, 0, 0, 0, {F}",
    f"{{v2}} = V_MFMA_F64_4X4X4F64_vgprcd_e64 {{v2}}, {{v2}}, {{v2}}, 0, 0, 0, {F}",
    f"{{a8}} = V_MFMA_F64_16X16X4F64_mac_e64 {{v2}}, {{v2}}, {{a8}}, 0, 0, 0, {F}",
    f"GLOBAL_STORE_DWORD {{v2}}, {{a1}}, 0, 0, {E}",
    "S_SETREG_B32 {s1}, 1, implicit-def $mode, implicit $mode",
    "{s1} = S_GETREG_B32 1, implicit $mode",
    "$m0 = S_MOV_B32 {s1}",
    f"S_SENDMSG 1, {E}, implicit $m0",
]
GFX950 = [
    f"{{v4}} = V_MFMA_F32_16X16X32_F16_vgprcd_e64 {{v4}}, {{v4}}, {{v4}}, 0, 0, 0, {F}",
    f"{{same}}, $vgpr16 = V_PERMLANE16_SWAP_B32_e32 {{same}}, $vgpr16, {E}",
]


def templates(chip: Chip) -> list[str]:
    if chip.is_cdna:
        return COMMON + CDNA + (GFX950 if chip.name == "gfx950" else [])
    return COMMON + RDNA + (GFX12 if chip.name.startswith("gfx12") else GFX11)


def registers(file: str, first: int, count: int) -> str:
    return "$" + "_".join(f"{file}gpr{first + index}" for index in range(count))


def instruction(draw: random.Random, chip: Chip) -> str:
    is_wide, is_gfx12 = chip.wave == 64, chip.name.startswith("gfx12")

    def some(file: str, count: int, room: int) -> str:
        return registers(file, draw.randrange(0, max(room, count), count), count)

    # A matrix product's result may not overlap its own factors, but another's may.
    result, others = draw.choice([(0, 8), (8, 0)])
    fixed = {
        "same": some("v", 1, 16),
        "vcc": "$vcc" if is_wide else "$vcc_lo",
        "exec": "$exec" if is_wide else "$exec_lo",
        "wave": str(chip.wave),
        "buffer": "_VBUFFER" if is_gfx12 else "",
        "result": registers("v", result, 4 if is_wide else 8),
        "w8": registers("v", others, 8),
        "factor": registers("v", others, 2 if is_wide else 4),
        "a8": some("a", 8, 16),
        "a16": some("a", 16, 16),
    }

    def operand(match: re.Match[str]) -> str:
        name = match.group(1)
        if name in fixed:
            return fixed[name]
        return some("s", 2 if is_wide else 1, 12) if name == "m" else some(name[0], int(name[1:]), 16)

    return re.sub(r"\{(\w+)\}", operand, draw.choice(templates(chip)))


def function(draw: random.Random, chip: Chip, name: str, returns: bool) -> str:
    """Up to four blocks, each of which may branch to any but the first."""
    lines = [
        "---",
        f"name: {name}",
        "machineFunctionInfo:",
        f"  isEntryFunction: {str(not returns).lower()}",
        "body: |",
    ]
    blocks = draw.randint(1, 4)
    for block in range(blocks):
        lines.append(f"  bb.{block}:")
        lines += [f"    {instruction(draw, chip)}" for _ in range(draw.randint(2, 12))]
        if block + 1 < blocks and draw.random() < 0.8:
            lines.append(f"    S_CBRANCH_SCC1 %bb.{draw.randrange(1, blocks)}, implicit $scc")
    lines.append("    S_SETPC_B64_return $sgpr30_sgpr31" if returns else "    S_ENDPGM 0")
    return "\n".join([*lines, "..."])


def module(draw: random.Random, chip: Chip, count: int) -> str:
    """Functions named f0, f1 and so on. One in four is called, and the others are shaders."""
    attributes = '"amdgpu-expert-scheduling-mode"="true"' if chip.is_expert else ""
    returns = [index % 4 == 0 for index in range(count)]
    heads = (f"  define {'' if it else 'amdgpu_cs'} void @f{index}()" for index, it in enumerate(returns))
    source = ["--- |", *(f"{head} {attributes} {{ ret void }}" for head in heads), "..."]
    return "\n".join(source + [function(draw, chip, f"f{index}", it) for index, it in enumerate(returns)]) + "\n"

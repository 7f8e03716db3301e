//! Tells the prover what the calls and the inline assembly in some machine code are.
//!
//! A callee that the file defines is copied in for each call, on the IR's side too, so that nothing is assumed of it.
//! Any other call gets the contract of its signature. A wrong guess here can only cost a proof: the prover checks where
//! each call goes, and the contracts of the two sides must be the same.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_encoding::codec;
use waveproof_program::{Function as Code, Transfer, transfer};
use waveproof_prover::{Contract, Detour, Program, Statement};
use waveproof_semantics::Target;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Access, Field};

use crate::abi::{Convention, Signature};
use crate::assembly::Template;
use crate::code::{RETURN_ADDRESS, Unit};
use crate::ll::tree::{Call, Callee};
use crate::ll::{Function, Module};

/// The most instructions that copies of callees may add up to.
const MAX_COPIED: usize = 10_000;
const MAX_DEPTH: usize = 8;

/// The functions that are evaluated in the place of their calls.
#[derive(Default)]
pub(crate) struct Callees(BTreeSet<String>);

impl Callees {
    /// Those that a function leads to, if they can all be copied into it.
    pub(crate) fn of(module: &Module<'_>, function: &Function<'_>, units: &[&Unit]) -> Callees {
        // Code that may run past its end would run into the copies.
        let (mut all, may_run_out) = (Callees::default(), crate::function::may_run_out(function));
        if !may_run_out && all.gather(module, function, function, units, 0).is_some_and(|size| size <= MAX_COPIED) {
            all
        } else {
            Callees::default()
        }
    }

    /// Gives how many instructions the copies take.
    fn gather(
        &mut self,
        module: &Module<'_>,
        outer: &Function<'_>,
        function: &Function<'_>,
        units: &[&Unit],
        depth: usize,
    ) -> Option<usize> {
        let mut size = 0;
        for call in function.body.calls() {
            let Callee::Function(name) = call.callee else { continue };
            let Some(Ok(callee)) = module.function(name) else { continue };
            // Another file may replace a weak function, and MODE stays the caller's.
            let is_exact =
                !["weak", "linkonce", "extern_weak", "available_externally"].iter().any(|it| callee.prefix.has(it));
            let modes =
                [outer, callee].map(|it| Some(crate::abi::function_mode(&it.attributes, Convention::of(it).ok()?)));
            let is_plain = callee.unknown.is_none() && callee.parameters.iter().all(|it| !it.attributes.has("byval"));
            let sizes = units
                .iter()
                .map(|unit| unit.get(name).ok().map(|code| code.instructions.len()))
                .collect::<Option<Vec<_>>>();
            if let Some(sizes) = sizes.filter(|_| {
                is_exact && is_plain && modes[0] == modes[1] && Convention::of(callee).is_ok_and(Convention::has_caller)
            }) {
                (depth < MAX_DEPTH && size <= MAX_COPIED).then_some(())?;
                self.0.insert(name.to_owned());
                size += 1 + sizes.into_iter().max()? + self.gather(module, outer, callee, units, depth + 1)?;
            }
        }
        Some(size)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// A function and these.
    pub(crate) fn with<'m, 't>(&self, module: &'m Module<'t>, function: &'m Function<'t>) -> Vec<&'m Function<'t>> {
        [function].into_iter().chain(self.0.iter().filter_map(|name| module.function(name)?.as_ref().ok())).collect()
    }
}

/// What the IR calls a symbol. The assembler's name for a private one starts with `.L`.
pub(crate) fn in_ir<'n>(module: &Module<'_>, symbol: &'n str) -> &'n str {
    let is_private = |name: &&str| match (module.function(name), module.variables.get(name)) {
        (Some(Ok(function)), _) => function.prefix.has("private"),
        (_, Some(Ok(variable))) => variable.attributes.has("private"),
        _ => false,
    };
    symbol.strip_prefix(".L").filter(is_private).unwrap_or(symbol)
}

/// The symbol whose address a statement seems to find in a register.
fn callee_of(statements: &[Statement], mut reg: Reg, target: Target) -> Option<&str> {
    for statement in statements.iter().rev() {
        let registers = statement.registers(codec(target).isa(), target.wave());
        let Some(position) = registers.iter().filter(|it| it.1 != Access::Read).position(|it| it.0 == reg) else {
            continue;
        };
        if let Some(reference) = &statement.relocation {
            return Some(&reference.symbol);
        }
        reg = registers
            .iter()
            .filter(|it| it.1 == Access::Read)
            .nth(position)
            .filter(|it| matches!(it.0, Reg::Sgpr(_)))?
            .0;
    }
    None
}

/// Sets up the detours of one side.
pub(crate) struct Linker<'a, 't> {
    pub(crate) module: &'a Module<'t>,
    pub(crate) outer: &'a Function<'t>,
    pub(crate) callees: &'a Callees,
    /// The file of the code, if there is one.
    pub(crate) unit: Option<&'a Unit>,
    pub(crate) target: Target,
}

impl Linker<'_, '_> {
    /// The error is the reason for "unknown".
    pub(crate) fn link(&self, program: &mut Program) -> Result<(), String> {
        self.resolve(program, 0, self.outer, None, 0)
    }

    /// `back` is where the code from `first` on returns to, unless that is outside.
    fn resolve(
        &self,
        program: &mut Program,
        first: usize,
        function: &Function<'_>,
        back: Option<usize>,
        depth: usize,
    ) -> Result<(), String> {
        let (isa, end) = (codec(self.target).isa(), program.statements().len());
        let symbols = program.statements().iter().filter_map(|it| Some(it.relocation.as_ref()?.symbol.clone()));
        let symbols = BTreeSet::from_iter(symbols);
        // `Some(None)` stands for a pointer. LLVM calls an intrinsic that it does not know like any other function.
        let callee = |call: &Call<'_>| match call.callee {
            Callee::Function(name) => Some(Some(name.to_owned())),
            Callee::Intrinsic(name) => symbols.get(&format!("llvm.{name}")).cloned().map(Some),
            Callee::Pointer(_) => Some(None),
            Callee::Assembly { .. } => None,
        };
        let calls = Vec::from_iter(function.body.calls_with_attributes().filter_map(|it| Some((callee(it.0)?, it))));
        let (mut counts, mut blocks) = (BTreeMap::<Option<String>, usize>::new(), 0);
        for index in first..end {
            let statement = &program.statements()[index];
            let (way, source) = (transfer(isa, &statement.instruction, 0), statement.instruction.get(Field::Src0));
            let detour = match way {
                _ if let Some(block) = self.unit.and_then(|unit| unit.block_at(statement.line)) => {
                    blocks += 1;
                    Detour::Assembly(self.assembly(function, block, blocks - 1)?)
                }
                Transfer::Indirect if source == RETURN_ADDRESS => match back {
                    Some(to) => Detour::Back(to),
                    None => continue,
                },
                Transfer::Call(None) | Transfer::Indirect if !calls.is_empty() || self.unit.is_some() => {
                    // A jump within the function, through a computed address, is the prover's to follow or refuse.
                    let symbol = callee_of(&program.statements()[first..index], Reg::Sgpr(source as u8), self.target);
                    if way == Transfer::Indirect && symbol.is_none() && calls.is_empty() {
                        continue;
                    }
                    let (is_tail, name) =
                        (way == Transfer::Indirect, isa.opcode(statement.instruction.opcode()).usual_name());
                    let links = statement
                        .registers(isa, self.target.wave())
                        .contains(&(Reg::Sgpr(RETURN_ADDRESS as u8), Access::Write));
                    if name != if is_tail { "s_setpc_b64" } else { "s_swappc_b64" } || !is_tail && !links {
                        return Err(format!("`{}` is no call by LLVM's convention", statement.text));
                    }
                    let names = BTreeSet::from_iter(calls.iter().map(|it| it.0.clone()));
                    let only = names.first().cloned().flatten().filter(|_| names.len() == 1);
                    let name = symbol.map(|symbol| in_ir(self.module, symbol).to_owned()).or(only);
                    // The compiler may have made a callee of its own.
                    let is_new = |name: &str| {
                        self.module.function(name).is_none() && self.unit.is_some_and(|unit| unit.find(name).is_some())
                    };
                    match name.as_deref().filter(|name| self.callees.has(name) || is_new(name)) {
                        Some(name) => {
                            self.copy(program, name, function, if is_tail { back } else { Some(index + 1) }, depth)?
                        }
                        None if is_tail && back.is_some() => {
                            return Err("a callee that ends in a jump to a third function".into());
                        }
                        None => {
                            let name = name.filter(|name| names.contains(&Some(name.clone())));
                            let sites = Vec::from_iter(calls.iter().filter(|it| it.0 == name));
                            let count = counts.entry(name).or_default();
                            let site = sites
                                .get(*count)
                                .or(sites.last())
                                .ok_or(format!("the IR has no call for `{}`", statement.text))?;
                            *count += 1;
                            let contract = Signature::of(self.module, self.outer, site.1, self.target)
                                .map_err(|what| format!("{what} is not modelled"))?
                                .contract;
                            if is_tail { Detour::TailCall(contract) } else { Detour::Call(contract) }
                        }
                    }
                }
                _ => continue,
            };
            program.statements_mut()[index].detour = Some(detour);
        }
        Ok(())
    }

    fn copy(
        &self,
        program: &mut Program,
        name: &str,
        caller: &Function<'_>,
        back: Option<usize>,
        depth: usize,
    ) -> Result<Detour, String> {
        let unit = self.unit.ok_or(format!("there is no code for `{name}`"))?;
        let callee = self.module.function(name).and_then(|it| it.as_ref().ok()).unwrap_or(caller);
        let mut code: Code = unit.get(name)?.clone();
        if depth == MAX_DEPTH || program.statements().len() > 2 * MAX_COPIED || code.runs_into.take().is_some() {
            return Err(format!("the callee `{name}` is too large or too deep, or runs past its end"));
        }
        let first = program.append(&code)?;
        self.resolve(program, first, callee, back, depth + 1)?;
        Ok(Detour::Into(first, code.name))
    }

    /// The contract of the block that comes after so many others. Of the IR's pieces with its text, that one is preferred.
    fn assembly(
        &self,
        function: &Function<'_>,
        block: &crate::assembly::Block,
        position: usize,
    ) -> Result<Contract, String> {
        let pieces =
            Vec::from_iter(function.body.calls().filter(|call| matches!(call.callee, Callee::Assembly { .. })));
        let templates = pieces.get(position).into_iter().chain(&pieces).map(|call| Template::of(self.module, call));
        let mut why = format!("the inline assembly on line {} is none of the IR's", block.line);
        for template in templates {
            match template.map(|it| it.matching(block, self.target)) {
                Ok(Some(contract)) => return Ok(contract),
                Ok(None) => {}
                Err(what) => why = format!("{what} is not modelled"),
            }
        }
        Err(why)
    }
}

//! Turns a launch file's arguments into buffers and bytes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use waveproof_concrete_exec::{Buffer, Device, Launch};

use super::element::Element;
use super::file::{Argument, BufferArgument, Contents, contents, extent};

pub(super) struct Placed {
    /// `arg2`, or `arg2.1` for a field of a struct, or a variable's.
    pub(super) name: String,
    pub(super) buffer: Buffer<u8>,
    /// Whether it only holds a copy of a variable in the code object.
    pub(super) is_variable: bool,
    pub(super) element: Element,
    pub(super) shape: Vec<usize>,
    pub(super) has_input: bool,
    pub(super) input: Option<Vec<u8>>,
    pub(super) expected: Option<Vec<u8>>,
    pub(super) tolerance: Option<(f64, f64)>,
}

pub(super) struct Arguments<'a> {
    /// Gives the bytes of a file that the launch file names.
    pub(super) read: &'a dyn Fn(&Path) -> Result<Vec<u8>, crate::Error>,
    pub(super) device: Device<'static>,
    pub(super) buffers: Vec<Placed>,
}

impl Arguments<'_> {
    pub(super) fn launch(&mut self, file: &Contents) -> Result<Launch> {
        let workgroup = extent("workgroup", &file.workgroup)?;
        let launch = match (&file.grid, &file.work_items) {
            (Some(grid), None) => Launch::new(extent("grid", grid)?, workgroup),
            (None, Some(items)) => Launch::of_work_items(extent("work_items", items)?, workgroup),
            _ => bail!("give either `grid`, in workgroups, or `work_items`"),
        };
        let launch = file.stack_bytes.into_iter().fold(launch.dynamic_lds(file.dynamic_lds), Launch::stack_bytes);
        let mut arguments = file.args.iter().enumerate();
        let launch =
            arguments.try_fold(launch, |launch, (position, argument)| self.pass(launch, position, argument))?;
        for (position, variable) in file.variables.iter().enumerate() {
            let name = variable.name.as_ref().with_context(|| format!("variable {position} has no `name`"))?;
            ensure!(!name.contains('/'), "`{name}` is no name of a variable");
            ensure!(self.buffers.iter().all(|placed| placed.name != *name), "the name `{name}` is taken twice");
            self.place(name.clone(), variable, true).with_context(|| format!("variable `{name}`"))?;
        }
        Ok(launch)
    }

    fn pass(&mut self, launch: Launch, position: usize, argument: &Argument) -> Result<Launch> {
        let name = format!("arg{position}");
        let passed = match argument {
            Argument::Buffer(buffer) => self.place(name, buffer, false).map(|buffer| launch.buffer(buffer)),
            Argument::Local { bytes } => Ok(launch.local(*bytes)),
            _ => self.by_value(name, argument).map(|(bytes, align)| launch.bytes(&bytes, align)),
        };
        passed.with_context(|| format!("argument {position}"))
    }

    /// The bytes and the alignment, with structs laid out as in C.
    fn by_value(&mut self, name: String, argument: &Argument) -> Result<(Vec<u8>, usize)> {
        match argument {
            Argument::Buffer(buffer) => Ok((self.place(name, buffer, false)?.address().to_le_bytes().to_vec(), 8)),
            Argument::Scalar { element, value: Value::Array(values) } => {
                let parts = values.iter().map(|value| element.encode(value)).collect::<Result<Vec<_>>>()?;
                Ok((parts.concat(), element.size()))
            }
            Argument::Scalar { element, value } => Ok((element.encode(value)?, element.size())),
            Argument::Struct { fields, packed } => {
                let (mut bytes, mut largest) = (Vec::new(), 1);
                for (position, field) in fields.iter().enumerate() {
                    let (part, align) = self
                        .by_value(format!("{name}.{position}"), field)
                        .with_context(|| format!("field {position}"))?;
                    let align = if *packed { 1 } else { align };
                    bytes.resize(bytes.len().next_multiple_of(align), 0);
                    bytes.extend(part);
                    largest = largest.max(align);
                }
                bytes.resize(bytes.len().next_multiple_of(largest), 0);
                Ok((bytes, largest))
            }
            Argument::Local { .. } => bail!("a struct cannot hold a `local` pointer"),
        }
    }

    fn place(&mut self, name: String, argument: &BufferArgument, is_variable: bool) -> Result<Buffer<u8>> {
        let &BufferArgument { element, rtol, atol, .. } = argument;
        ensure!(is_variable || argument.name.is_none(), "unknown field `name`: only a variable has one");
        let read = |file: &Option<PathBuf>| {
            anyhow::Ok(file.as_ref().map(|file| contents(file, (self.read)(file)?, element)).transpose()?.unzip())
        };
        let ((input, input_shape), (expected, expected_shape)) = (read(&argument.input)?, read(&argument.expected)?);
        let shape = argument.shape.as_ref().map(|sides| Vec::from_iter(sides.iter().copied().map(u64::from)));
        let shaped = shape.as_ref().map(|sides| sides.iter().fold(element.size() as u64, |a, &b| a.saturating_mul(b)));
        let length = |file: &Option<Vec<u8>>| file.as_ref().map(|bytes| bytes.len() as u64);
        let given = [("`input` file", length(&input)), ("`expected` file", length(&expected)), ("`shape`", shaped)];
        let mut sizes = given.into_iter().filter_map(|(what, size)| Some((what, size?)));
        let size = argument
            .bytes
            .or_else(|| Some(sizes.next()?.1))
            .context("a buffer needs `bytes`, `shape`, `input` or `expected`")?;
        if let Some((what, other)) = sizes.find(|&(_, other)| other != size) {
            bail!("the buffer has {size} bytes, and its {what} has {other}");
        }
        ensure!(size % element.size() as u64 == 0, "{size} bytes are no whole number of {} elements", element.name());
        let buffer = match &input {
            Some(input) => self.device.upload(input)?,
            None => self.device.allocate(usize::try_from(size)?)?,
        };
        let shape = shape.or(expected_shape.flatten()).or(input_shape.flatten()).filter(|_| size > 0);
        let shape = shape.filter(|sides| !sides.is_empty()).unwrap_or(vec![size / element.size() as u64]);
        self.buffers.push(Placed {
            name,
            buffer,
            is_variable,
            element,
            shape: shape.into_iter().map(|side| side as usize).collect(),
            has_input: input.is_some(),
            input,
            expected,
            tolerance: rtol.or(atol).map(|_| (rtol.unwrap_or(0.0), atol.unwrap_or(0.0))),
        });
        Ok(buffer)
    }
}

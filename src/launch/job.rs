//! A launch whose buffers are on a device: running it, checking it, and finding who wrote a wrong element.

use std::ops::Range;

use super::arguments::Placed;
use super::{Check, Writer};
use crate::Error;
use crate::emulator::{Device, Kernel, Launch, LaunchError};

/// A launch whose buffers are on a device.
pub struct Job {
    /// The device.
    pub device: Device<'static>,
    /// The grid and the arguments.
    pub launch: Launch,
    pub(super) buffers: Vec<Placed>,
}

impl Job {
    /// Sets the launch file's `variables` in the kernel's code object, has `launch` launch the kernel, and fetches them
    /// again. Without variables, that is all the same as using [`Job::device`] yourself.
    pub fn run<T>(
        &mut self,
        kernel: &Kernel,
        launch: impl FnOnce(&mut Device<'static>, &Launch) -> Result<T, LaunchError>,
    ) -> Result<T, LaunchError> {
        let (module, mut variables) = (kernel.module(), Vec::new());
        for placed in self.buffers.iter().filter(|placed| placed.is_variable) {
            let variable = module.variable(&placed.name).map_err(|error| LaunchError::Invalid(error.to_string()))?;
            let (size, given) = (variable.with_bytes(|bytes| bytes.len()), self.device.read(placed.buffer).len());
            if size != given {
                let why = format!("the variable `{}` has {size} bytes, and the launch file gives {given}", placed.name);
                return Err(LaunchError::Invalid(why));
            }
            self.device.construct(&module, &self.launch)?;
            if placed.has_input {
                variable.with_bytes(|bytes| bytes.copy_from_slice(self.device.read(placed.buffer)));
            }
            variables.push((variable, placed.buffer));
        }
        let end = launch(&mut self.device, &self.launch);
        for (variable, buffer) in variables {
            variable.with_bytes(|bytes| self.device.write(buffer).copy_from_slice(bytes));
        }
        end
    }

    /// Each buffer's name, such as `arg2` or `arg2.1` for a field of a struct, with what it holds now. The launch
    /// file's variables follow.
    pub fn buffers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.buffers.iter().map(|placed| (placed.name.as_str(), self.device.read(placed.buffer)))
    }

    /// How each buffer that has an `expected` file compares with it.
    pub fn check(&self) -> Vec<Check> {
        self.buffers.iter().filter_map(|placed| Check::of(placed, self.device.read(placed.buffer))).collect()
    }

    fn elements(placed: &Placed, kernel: &Kernel, elements: Range<usize>) -> Range<u64> {
        let variable = placed.is_variable.then(|| kernel.module().variable(&placed.name).ok()).flatten();
        let start = variable.map_or(placed.buffer.address(), |variable| variable.addresses().start);
        let size = placed.element.size() as u64;
        start + elements.start as u64 * size..start + elements.end as u64 * size
    }

    /// The addresses of a buffer such as `arg2`, of an element or a row of it such as `arg2[17]` or `arg2[3, 5]`, or
    /// of one byte such as `0x10300000040`.
    pub fn addresses(&self, kernel: &Kernel, place: &str) -> Result<Range<u64>, Error> {
        if let Some(Ok(address)) = place.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16)) {
            return Ok(address..address.saturating_add(1));
        }
        let (name, indices) = place.strip_suffix(']').and_then(|rest| rest.split_once('[')).unwrap_or((place, ""));
        let known = || Vec::from_iter(self.buffers().map(|(name, _)| name)).join(", ");
        let placed = self.buffers.iter().find(|placed| placed.name == name.trim());
        let placed =
            placed.ok_or_else(|| Error::new(format!("there is no buffer `{name}`; there are: {}", known())))?;
        let (mut sides, mut elements) = (placed.shape.iter(), 0..placed.shape.iter().product::<usize>());
        for index in indices.split_terminator(',') {
            let fitting = index.trim().parse::<usize>().ok().zip(sides.next()).filter(|(index, side)| index < side);
            let (index, side) =
                fitting.ok_or_else(|| Error::new(format!("{place} is not within the shape {:?}", placed.shape)))?;
            let stride = elements.len() / side;
            elements = elements.start + index * stride..elements.start + (index + 1) * stride;
        }
        Ok(Job::elements(placed, kernel, elements))
    }

    /// Like [`Job::check`], but if a buffer differs, it runs the launch again to find who wrote the first wrong element.
    /// `load` must give the kernel afresh, so that its variables start as they did. The buffers end as they were.
    pub fn explain(&mut self, load: impl FnOnce() -> Result<Kernel, Error>) -> Result<Vec<Check>, Error> {
        let mut checks = self.check();
        if checks.iter().all(Check::matches) {
            return Ok(checks);
        }
        let kernel = load()?;
        let checked = self.buffers.iter().enumerate().filter(|(_, placed)| placed.expected.is_some());
        let firsts = checked.zip(&mut checks).filter_map(|((number, placed), check)| {
            let index = check.first.as_ref()?.0;
            Some((number, index, Job::elements(placed, &kernel, index..index + 1), &mut check.writer))
        });
        let firsts: Vec<_> = firsts.collect();
        let results: Vec<Vec<u8>> = self.buffers().map(|(_, bytes)| bytes.to_vec()).collect();
        for placed in &self.buffers {
            let bytes = self.device.write(placed.buffer);
            match &placed.input {
                Some(input) => bytes.copy_from_slice(input),
                None => bytes.fill(0),
            }
        }
        let watched = firsts.iter().map(|(_, _, addresses, _)| addresses.clone()).collect();
        let end = self.run(&kernel, |device, launch| {
            device.watch(&kernel, &launch.clone().sanitize(false).output(|_, _| {}), watched)
        });
        for (number, index, addresses, writer) in firsts {
            let size = self.buffers[number].element.size();
            let [once, again] = [&results[number], self.device.read(self.buffers[number].buffer)];
            *writer = Some(match &end {
                Ok((_, writers)) if once[index * size..][..size] == again[index * size..][..size] => {
                    writers.last(addresses).map_or(Writer::Nobody, Writer::Site)
                }
                _ => Writer::Race,
            });
        }
        for (placed, bytes) in self.buffers.iter().zip(results) {
            self.device.write(placed.buffer).copy_from_slice(&bytes);
        }
        Ok(checks)
    }
}

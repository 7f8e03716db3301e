use waveproof::emulator::{Device, Launch, Module};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let module = Module::load(&std::fs::read("saxpy.o")?)?;
    let mut device = Device::new();
    let (x, y) = (device.upload(&[1.0f32; 256])?, device.upload(&[2.0f32; 256])?);
    let launch = Launch::new([4, 1, 1], [64, 1, 1]).value(3.0f32).buffer(x).buffer(y);
    device.launch(module.kernel("saxpy")?, &launch)?;
    assert_eq!(device.read(y), [5.0; 256]);
    Ok(())
}

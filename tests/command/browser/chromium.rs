//! Drives a headless Chromium over a pipe, with real keys, reloads, window sizes and printing.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-smooth-scrolling --remote-debugging-pipe";
/// Only a browser that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// A browser with one tab. It ends when this is dropped.
pub(super) struct Chromium {
    process: Child,
    messages: Receiver<Value>,
    calls: u64,
    /// What the protocol calls our connection to the tab.
    tab: Option<Value>,
    /// How many times a page has finished loading.
    loads: usize,
    /// Exceptions that nothing caught, and the browser's own complaints, such as that a page asked for something.
    pub(super) problems: Vec<Value>,
    folder: TempDir,
}

impl Chromium {
    /// Opens a page from a file, at an address such as `#rules`.
    pub(super) fn open(page: &str, address: &str) -> Chromium {
        let folder = TempDir::new().unwrap();
        let file = folder.path().join("index.html");
        std::fs::write(&file, page).unwrap();
        // Chromium reads commands from descriptor 3 and answers on 4.
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 >log 2>&1"#, "sh"]).args(FLAGS.split_whitespace());
        command.current_dir(&folder).arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        // It does not start as root with its sandbox.
        command.args((file.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let ((sender, messages), answers) = (channel(), BufReader::new(process.stdout.take().unwrap()));
        std::thread::spawn(move || {
            answers.split(0).map_while(Result::ok).try_for_each(|it| sender.send(serde_json::from_slice(&it).unwrap()))
        });

        let mut browser = Chromium { process, messages, calls: 0, tab: None, loads: 0, problems: Vec::new(), folder };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.tab =
            Some(browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}))["sessionId"].take());
        for domain in ["Page", "Runtime", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280, 800);
        browser.call("Page.navigate", json!({"url": format!("file://{}{address}", file.display())}));
        browser.until("location.protocol === 'file:' && document.readyState === 'complete'");
        browser
    }

    fn send(&mut self, method: &str, parameters: Value) -> std::io::Result<()> {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": parameters});
        self.tab.iter().for_each(|tab| message["sessionId"] = tab.clone());
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes())
    }

    fn receive(&mut self) -> Value {
        let log = || std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        let message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|error| panic!("{error}\n{}", log()));
        match message["method"].as_str() {
            Some("Page.loadEventFired") => self.loads += 1,
            Some("Runtime.exceptionThrown" | "Log.entryAdded") => self.problems.push(message["params"].clone()),
            _ => {}
        }
        message
    }

    /// Calls a method of the DevTools protocol, and gives its result.
    pub(super) fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.send(method, parameters).unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }

    /// The value of a script in the page. A promise is waited for.
    pub(super) fn get(&mut self, script: &str) -> Value {
        let mut answer =
            self.call("Runtime.evaluate", json!({"expression": script, "awaitPromise": true, "returnByValue": true}));
        assert!(answer["exceptionDetails"].is_null(), "{answer:#}");
        answer["result"]["value"].take()
    }

    /// Waits until a condition holds in the page.
    #[track_caller]
    pub(super) fn until(&mut self, condition: &str) {
        let start = Instant::now();
        while self.get(condition) != true {
            assert!(start.elapsed() < PATIENCE / 5, "never true: {condition}\n{:#?}", self.problems);
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub(super) fn reload(&mut self) {
        let earlier = self.loads;
        self.call("Page.reload", json!({}));
        while self.loads == earlier {
            self.receive();
        }
    }

    pub(super) fn resize(&mut self, width: u32, height: u32) {
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    pub(super) fn press(&mut self, key: &str) {
        let codes = [("Tab", 9), ("Enter", 13), ("PageDown", 34), ("ArrowDown", 40), ("/", 191)];
        let code = codes.iter().find(|(name, _)| *name == key).unwrap().1;
        for kind in ["keyDown", "keyUp"] {
            let text = if key == "Enter" && kind == "keyDown" { "\r" } else { "" };
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text}),
            );
        }
    }

    pub(super) fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // A browser that is killed leaves processes that still write into its folder, so it is asked first.
        self.tab = None;
        _ = self.send("Browser.close", json!({}));
        while self.messages.recv_timeout(Duration::from_secs(10)).is_ok() {}
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

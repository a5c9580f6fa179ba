//! The user's X11 screen, over the protocol itself, so that nothing has to be installed.

pub mod keys;

use std::error::Error;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{self, ConnectionExt as _, ImageFormat, ImageOrder, InputFocus};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;

use crate::settings::variable;

/// Vendors shrink a larger picture, and the model's coordinates would then miss.
const MAX_SIDE: u32 = 1440;
/// For a program to take in a click or a changed keyboard map.
const SETTLE: Duration = Duration::from_millis(60);

/// Answering a card moves the focus to Neovim, so keys first give it back to the window that was clicked.
static CLICKED_WINDOW: AtomicU32 = AtomicU32::new(0);

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub struct Desktop {
    connection: RustConnection,
    root: u32,
    size: [u32; 2],
    /// Screen pixels to one of a screenshot's, in each direction.
    scale: u32,
}

impl Desktop {
    /// Fails with the reason where there is no desktop that Hypex can use.
    pub fn check() -> std::result::Result<(), String> {
        match (variable("XDG_SESSION_TYPE").as_deref(), variable("DISPLAY")) {
            _ if !crate::platform::HAS_X11 => Err("Hypex can drive only an X11 desktop, not that of macOS.".into()),
            (Some("wayland"), _) => {
                Err("Wayland lets no program see or drive other windows. Hypex needs an X11 session.".into())
            }
            (_, None) => Err("There is no desktop: $DISPLAY is not set, as over SSH or in a container.".into()),
            _ => Ok(()),
        }
    }

    pub fn connect() -> Result<Self> {
        let (connection, number) = x11rb::connect(None)?;
        let screen = &connection.setup().roots[number];
        let (root, size) = (screen.root, [screen.width_in_pixels, screen.height_in_pixels].map(u32::from));
        Ok(Self { connection, root, size, scale: size[0].max(size[1]).div_ceil(MAX_SIDE).max(1) })
    }

    pub fn screenshot_size(&self) -> [u32; 2] {
        self.size.map(|side| side / self.scale)
    }

    /// As PNG.
    pub fn screenshot(&self) -> Result<Vec<u8>> {
        let ([width, height], [columns, rows], scale) = (self.size, self.screenshot_size(), self.scale);
        let screen = self
            .connection
            .get_image(ImageFormat::Z_PIXMAP, self.root, 0, 0, width as u16, height as u16, !0)?
            .reply()?;
        let is_bgrx = screen.data.len() == (width * height * 4) as usize
            && self.connection.setup().image_byte_order == ImageOrder::LSB_FIRST;
        if !is_bgrx || ![24, 32].contains(&screen.depth) {
            return Err("the screen has no 24-bit colour".into());
        }
        let mean = |pixel: u32, channel: u32| {
            let at = |part: u32| {
                ((pixel / columns * scale + part / scale) * width + pixel % columns * scale + part % scale) * 4
                    + channel
            };
            ((0..scale * scale).map(|part| u32::from(screen.data[at(part) as usize])).sum::<u32>() / (scale * scale))
                as u8
        };
        let pixels: Vec<_> =
            (0..columns * rows).flat_map(|pixel| [2, 1, 0].map(|channel| mean(pixel, channel))).collect();
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, columns, rows);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(png)
    }

    /// At a point of a screenshot. Buttons 4 to 7 scroll.
    pub fn click(&self, point: Option<[u32; 2]>, button: u8, times: u32) -> Result<()> {
        if let Some([x, y]) = point {
            let [columns, rows] = self.screenshot_size();
            if x >= columns || y >= rows {
                return Err(format!("that point is outside the screenshot's {columns}x{rows}").into());
            }
            let [x, y] = [x, y].map(|along| (along * self.scale + self.scale / 2) as i16);
            self.connection.xtest_fake_input(xproto::MOTION_NOTIFY_EVENT, 0, 0, self.root, x, y, 0)?.check()?;
        }
        for _ in 0..times {
            self.send(xproto::BUTTON_PRESS_EVENT, button)?;
            self.send(xproto::BUTTON_RELEASE_EVENT, button)?;
        }
        sleep(SETTLE);
        if button <= 3 {
            CLICKED_WINDOW.store(self.connection.get_input_focus()?.reply()?.focus, Relaxed);
        }
        Ok(())
    }

    /// Each chord's keys go down in order, and up in reverse.
    pub fn press(&self, chords: &[Vec<u32>], stop: &CancellationToken) -> Result<()> {
        // 0 and 1 stand for no window and for whichever is under the pointer.
        if let window @ 2.. = CLICKED_WINDOW.load(Relaxed) {
            let focused = self.connection.set_input_focus(InputFocus::PARENT, window, x11rb::CURRENT_TIME)?.check();
            focused.map_err(|_| "the window that you clicked has gone; click another first")?;
        }
        let (first, last) = (self.connection.setup().min_keycode, self.connection.setup().max_keycode);
        let map = self.connection.get_keyboard_mapping(first, last - first + 1)?.reply()?;
        let keys: Vec<_> = (first..=last).zip(map.keysyms.chunks(map.keysyms_per_keycode.max(1).into())).collect();
        let on_level =
            |keysym, level| keys.iter().find(|(_, keysyms)| keysyms.get(level) == Some(&keysym)).map(|(code, _)| *code);
        let spare =
            keys.iter().rev().find(|(_, keysyms)| keysyms.iter().all(|&keysym| keysym == 0)).map(|(code, _)| *code);
        for chord in chords.iter().take_while(|_| !stop.is_cancelled()) {
            let (mut codes, mut lent) = (Vec::new(), None);
            for &keysym in chord {
                match (on_level(keysym, 0), on_level(keys::SHIFT, 0).zip(on_level(keysym, 1))) {
                    (Some(code), _) => codes.push(code),
                    (_, Some((shift, code))) => codes.extend([shift, code]),
                    // A character that the layout lacks gets an unused key for a moment.
                    _ => codes.push(*lent.insert(self.assign(spare.ok_or("the keyboard has no unused key")?, keysym)?)),
                }
            }
            codes.iter().try_for_each(|&code| self.send(xproto::KEY_PRESS_EVENT, code))?;
            codes.iter().rev().try_for_each(|&code| self.send(xproto::KEY_RELEASE_EVENT, code))?;
            if let Some(code) = lent {
                sleep(SETTLE);
                self.assign(code, 0)?;
            }
        }
        Ok(())
    }

    fn assign(&self, code: u8, keysym: u32) -> Result<u8> {
        self.connection.change_keyboard_mapping(1, code, 2, &[keysym; 2])?;
        self.connection.sync()?;
        sleep(SETTLE / 3);
        Ok(code)
    }

    fn send(&self, event: u8, detail: u8) -> Result<()> {
        Ok(self.connection.xtest_fake_input(event, detail, 0, self.root, 0, 0, 0)?.check()?)
    }
}

//! Full-screen terminal output and keyboard input.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::{ContentStyle, PrintStyledContent};
use crossterm::terminal::{self, Clear, ClearType, DisableLineWrap, EnableLineWrap};
use crossterm::{execute, queue};
use tokio::sync::mpsc;

use crate::output::escape_text;

/// The number of rows by which Page Up and Page Down move the selection.
const PAGE_ROW_COUNT: isize = 10;

pub type Line = (String, ContentStyle);

#[derive(Clone, Copy)]
pub struct ScreenSize {
    pub width: usize,
    pub height: usize,
}

pub enum Input {
    /// Moves down by this many rows, or up if negative.
    MoveSelection(isize),
    Quit,
}

/// Keeps the terminal in raw mode and on the alternate screen until it is dropped.
pub struct Terminal {
    pub inputs: mpsc::Receiver<Input>,
}

impl Terminal {
    pub fn enter_full_screen() -> io::Result<Self> {
        let (sender, inputs) = mpsc::channel(1);
        // Created first, so that an error below restores the terminal.
        let guard = Self { inputs };
        terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            DisableLineWrap,
            Hide
        )?;
        std::thread::spawn(move || read_inputs(&sender));
        Ok(guard)
    }

    /// Draws the lines that `render_lines` returns for the current size, clipped to that size.
    pub fn draw_frame(&self, render_lines: impl FnOnce(ScreenSize) -> Vec<Line>) -> io::Result<()> {
        let (width, height) = terminal::size()?;
        let lines = render_lines(ScreenSize {
            width: width.into(),
            height: height.into(),
        });
        let mut frame = Vec::new();
        queue!(frame, terminal::BeginSynchronizedUpdate)?;
        for (row, (text, style)) in (0..height).zip(lines) {
            let text: String = escape_text(&text).chars().take(width.into()).collect();
            queue!(
                frame,
                MoveTo(0, row),
                Clear(ClearType::CurrentLine),
                PrintStyledContent(style.apply(text))
            )?;
        }
        queue!(frame, terminal::EndSynchronizedUpdate)?;
        let mut stdout = io::stdout();
        stdout.write_all(&frame)?;
        stdout.flush()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        execute!(
            io::stdout(),
            Show,
            EnableLineWrap,
            terminal::LeaveAlternateScreen
        )
        .ok();
        terminal::disable_raw_mode().ok();
    }
}

/// Blocks until the terminal cannot be read or `inputs` is closed.
fn read_inputs(inputs: &mpsc::Sender<Input>) {
    while let Ok(event) = event::read() {
        if let Event::Key(key) = event
            && let Some(input) = decode_key(key)
            && inputs.blocking_send(input).is_err()
        {
            return;
        }
    }
}

fn decode_key(key: KeyEvent) -> Option<Input> {
    let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
    match key.code {
        KeyCode::Char('c') if has_control => Some(Input::Quit),
        _ if has_control => None,
        KeyCode::Char('q') => Some(Input::Quit),
        KeyCode::Up | KeyCode::Char('k') => Some(Input::MoveSelection(-1)),
        KeyCode::Down | KeyCode::Char('j') => Some(Input::MoveSelection(1)),
        KeyCode::PageUp => Some(Input::MoveSelection(-PAGE_ROW_COUNT)),
        KeyCode::PageDown => Some(Input::MoveSelection(PAGE_ROW_COUNT)),
        _ => None,
    }
}

//! Is the machine working? In a small panel, or in one line.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Widget};

use super::{Scene, THIN, bar, frame, take_bottom, take_top};
use crate::control::{GpuReadings, Readings};
use crate::monitor::Guard;
use crate::text;
use crate::ui::theme;

pub const SILENT_DRIVER: &str = "the GPU driver does not answer";
const LABEL: usize = 9;

pub fn percent(percent: Option<u32>) -> String {
    percent.map_or("-".to_owned(), |percent| format!("{percent}%"))
}

/// "61 of 80 GiB".
pub fn memory(used: Option<u64>, total: Option<u64>) -> Option<String> {
    let (used, total) = (text::bytes(used?), text::bytes(total?));
    let unit = &total[total.len() - 4..];
    Some(format!("{} of {total}", used.strip_suffix(unit).unwrap_or(&used)))
}

pub fn style_of(gpu: &GpuReadings) -> Style {
    match gpu.idle_seconds {
        Some(_) => theme::WARN,
        None if gpu.is_used_by_job => theme::GOOD,
        None => theme::QUIET,
    }
}

/// A bar and its figure, `width` columns wide.
pub fn use_bar(gpu: &GpuReadings, width: usize) -> Vec<Span<'static>> {
    let figure = Span::styled(format!("{:>5}", percent(gpu.percent)), style_of(gpu).patch(theme::STRONG));
    let share = f64::from(gpu.percent.unwrap_or(0).min(100)) / 100.0;
    bar(share, width.saturating_sub(5), style_of(gpu), THIN).into_iter().chain([figure]).collect()
}

pub fn whose(guard: Option<&Guard>) -> String {
    guard.map(|guard| format!(" on {}", text::keep_end(&text::printable(&guard.keeper().host), 20))).unwrap_or_default()
}

fn gpu_label(readings: &Readings, together: &GpuReadings) -> String {
    match readings.main_gpus().count() {
        _ if !together.is_used_by_job => "host GPU".to_owned(),
        1 => format!("GPU {}", together.index),
        count => format!("{count} GPUs"),
    }
}

fn gpu_facts(gpu: &GpuReadings) -> String {
    let (heat, power) = (gpu.celsius.map(|heat| format!("{heat}°C")), gpu.watts.map(|watts| format!("{watts} W")));
    [memory(gpu.bytes, gpu.total_bytes), heat, power].into_iter().flatten().collect::<Vec<_>>().join("  ")
}

fn cpu(readings: &Readings) -> [Span<'static>; 2] {
    let memory = Span::raw(format!("  {} RAM", text::bytes(readings.total.bytes)));
    [Span::styled(percent(readings.total.cpu_percent), theme::STRONG), memory]
}

/// Takes its room from the top of `area`, if there are readings.
pub fn render(scene: Scene, area: &mut Rect, buffer: &mut Buffer) {
    let Some((readings, guard)) = scene.app.readings() else { return };
    let room = usize::from(area.width).saturating_sub(4 + LABEL);
    let row = |label: &str, spans: Vec<Span<'static>>| -> Line {
        [Span::styled(format!("{label:<LABEL$}"), theme::QUIET)].into_iter().chain(spans).collect()
    };
    let mut lines = Vec::from_iter(readings.is_driver_silent.then(|| Line::styled(SILENT_DRIVER, theme::WARN)));
    if let Some(gpu) = readings.gpus_together() {
        lines.push(row(&gpu_label(readings, &gpu), use_bar(&gpu, room)));
        lines.push(Line::from(gpu_facts(&gpu)).right_aligned());
    }
    lines.push(row("CPU", cpu(readings).to_vec()));
    let inner = frame(&format!(" machine{} (u) ", whose(guard)), take_top(area, lines.len() as u16 + 2), buffer);
    Paragraph::new(lines).render(inner, buffer);
}

/// Takes its room from the bottom of `area`, if there are readings.
pub fn one_line(scene: Scene, area: &mut Rect, buffer: &mut Buffer) {
    let Some((readings, guard)) = scene.app.readings() else { return };
    let label = |words: &str| Span::styled(format!(" {words} "), theme::QUIET);
    let mut spans = Vec::from_iter(readings.is_driver_silent.then(|| label(SILENT_DRIVER).style(theme::WARN)));
    if let Some(gpu) = readings.gpus_together() {
        spans.push(label(&gpu_label(readings, &gpu)));
        spans.extend(use_bar(&gpu, 11));
        spans.push(Span::raw(format!("  {}  ", gpu_facts(&gpu))));
    }
    spans.push(label("CPU"));
    spans.extend(cpu(readings));
    let mut line = Line::from(spans);
    let host = Span::styled(whose(guard), theme::QUIET);
    line.extend((line.width() + host.width() <= area.width.into()).then_some(host));
    line.render(take_bottom(area, 1), buffer);
}

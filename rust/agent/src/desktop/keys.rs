//! Keys by name, as X11 keysyms.

pub const SHIFT: u32 = 0xffe1;
const F1: u32 = 0xffbe;

const NAMED: &[(&[&str], u32)] = &[
    (&["alt", "option"], 0xffe9),
    (&["backspace"], 0xff08),
    (&["ctrl", "control"], 0xffe3),
    (&["delete", "del"], 0xffff),
    (&["down"], 0xff54),
    (&["end"], 0xff57),
    (&["enter", "return"], 0xff0d),
    (&["escape", "esc"], 0xff1b),
    (&["home"], 0xff50),
    (&["insert"], 0xff63),
    (&["left"], 0xff51),
    (&["minus"], b'-' as u32),
    (&["pagedown"], 0xff56),
    (&["pageup"], 0xff55),
    (&["plus"], b'+' as u32),
    (&["right"], 0xff53),
    (&["shift"], SHIFT),
    (&["space"], b' ' as u32),
    (&["super", "meta", "cmd", "win"], 0xffeb),
    (&["tab"], 0xff09),
    (&["up"], 0xff52),
];

pub fn of_character(character: char) -> u32 {
    match character {
        '\n' => 0xff0d,
        '\t' => 0xff09,
        ' '..='ÿ' => character.into(),
        _ => 0x0100_0000 + u32::from(character),
    }
}

/// Such as `ctrl+shift+t`, in the order in which they go down.
pub fn of_chord(chord: &str) -> Result<Vec<u32>, String> {
    let key = |name: &str| {
        let plain = name.trim().to_lowercase();
        let function = plain
            .strip_prefix('f')
            .and_then(|number| number.parse::<u32>().ok())
            .filter(|number| (1..=24).contains(number));
        let named =
            NAMED.iter().find(|(names, _)| names.contains(&plain.replace(['_', ' '], "").trim_start_matches("arrow")));
        let single = plain.parse().ok().map(of_character);
        (single.or(function.map(|number| F1 + number - 1)).or(named.map(|(_, keysym)| *keysym)))
            .ok_or_else(|| format!("There is no key {name:?}. Write a chord as ctrl+shift+t, enter or f5."))
    };
    chord.split('+').map(key).collect()
}

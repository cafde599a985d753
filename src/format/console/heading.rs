//! A line that names a split and gives no result.

use super::label;
use super::tokens::{Token, Tokens};
use super::words::{Lexicon, Sense, Word};

/// A line with more unknown words is prose.
const MOST_OTHER_WORDS: usize = 3;
/// These leave a heading as firm as it is without them.
const PLAIN: &str = "metric metrics average mean overall model total performance phase stage report";

/// The name that the heading gives to what follows, and whether it surely is a heading.
///
/// `Validation:`, `Epoch 3 test results` and `Validation Urban` are. `Evaluating...` and `Validation done` may be.
pub fn read(message: &[u8], lexicon: &mut Lexicon) -> Option<(Vec<u8>, bool)> {
    let (mut split, mut set, mut others, mut is_firm) = (None::<Word>, None, 0, true);
    let (mut previous, mut tokens) = (None, Tokens::new(message));
    while let Some(token) = tokens.next() {
        let Token::Word(text) = token else {
            // `val: 5000` gives a size.
            is_firm &= !matches!(token, Token::Number(_)) || previous.is_some_and(Sense::is_place);
            continue;
        };
        let word = lexicon.word(text);
        match word.sense {
            Sense::Section(_) if word.is_activity() && split.is_some() => {}
            Sense::Section(_) if split.is_none_or(|split| split.is_activity() || split.sense == word.sense) => {
                split = Some(word)
            }
            // `Training and validation`, `val_loss did not improve`, `test_size: 9`
            Sense::Section(_) | Sense::Marked { .. } | Sense::Change => return None,
            Sense::Place(_) | Sense::Filler | Sense::Metric => {}
            _ if word.is_in(PLAIN) => {}
            Sense::Copy => set = Some(text),
            Sense::Other
                if matches!(previous, Some(Sense::Section(_))) && tokens.rest().is_empty() && is_name(text) =>
            {
                set = Some(text)
            }
            Sense::Other => (others, is_firm) = (others + 1, false),
            _ => is_firm = false,
        }
        previous = Some(word.sense);
    }
    let split = split.filter(|_| others <= MOST_OTHER_WORDS)?;
    let mut name = split.text.to_vec();
    set.into_iter().for_each(|set| label::spell(set, &mut name));
    Some((name, is_firm && (message.ends_with(b":") || !(split.text.ends_with(b"ing") || message.ends_with(b"..")))))
}

/// `Urban` or `set5`, and not `started`.
fn is_name(word: &[u8]) -> bool {
    word.is_ascii() && !word.iter().all(u8::is_ascii_lowercase) && !word.ends_with(b"ed") && !word.ends_with(b"ing")
}

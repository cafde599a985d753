//! The words of training logs in other languages than English.

use std::borrow::Cow;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// Spanish, Portuguese, French, German, Italian, Romanian and Russian, of which only whole words count.
const WHOLE_WORDS: &[(&str, &str)] = &[
    (
        "train",
        "entrenamiento treino treinamento entraînement entrainement apprentissage addestramento allenamento antrenare \
        обучение обучения обучении обучающей тренировка тренировке",
    ),
    (
        "val",
        "validación validacion validação validacao validierung validazione validare валидация валидации валидационной",
    ),
    ("test", "prueba teste testare тест теста тесте тестовой"),
    ("loss", "pérdida perdida perda perte verlust perdita pierdere потери потеря потерь лосс"),
    (
        "accuracy",
        "exactitud precisión acurácia acuracia precisão exactitude précision genauigkeit accuratezza acuratețe точность",
    ),
    ("train_loss", "trainingsverlust"),
    ("val_loss", "validierungsverlust"),
    ("test_loss", "testverlust"),
    ("train_accuracy", "trainingsgenauigkeit"),
    ("val_accuracy", "validierungsgenauigkeit"),
    ("test_accuracy", "testgenauigkeit"),
    ("epoch", "época epoca époque epoque epoche эпоха"),
    ("step", "paso passo étape schritt pas шаг итерация"),
    ("best", "mejor melhor meilleur meilleure beste bester bestes migliore miglior лучшая лучший лучшие"),
];

/// Chinese, Japanese and Korean join their words, so a name is searched for these terms.
/// `#` is the mark of an ordinal, and `=` joins a name to its value.
const TERMS: &[(&str, &str)] = &[
    ("train", "训练集 训练 訓練集 訓練 学習 훈련 학습"),
    ("val", "验证集 验证 驗證集 驗證 开发集 校验集 検証 검증"),
    ("eval", "评估 评价 評估 評価 평가"),
    ("test", "测试集 测试 測試集 測試 テスト 테스트"),
    ("loss", "损失函数值 损失函数 损失值 损失率 损失 損失 손실"),
    ("accuracy", "准确率 准确度 正确率 精度 準確率 正確率 正解率 정확도"),
    ("precision", "精确率 精准率 精确度 查准率"),
    ("recall", "召回率 查全率"),
    ("mse", "均方误差"),
    ("error", "错误率 误差"),
    ("perplexity", "困惑度"),
    ("score", "分数 得分"),
    ("lr", "学习率 學習率 学習率 학습률"),
    ("epoch", "轮次 轮数 轮 輪次 輪 周期 エポック 에포크 에폭"),
    ("step", "步数 步骤 步 ステップ 스텝"),
    ("iteration", "迭代次数 迭代"),
    ("batch", "批次"),
    ("fold", "折"),
    ("mean", "平均"),
    ("total", "总体 整体 总"),
    ("best", "最佳 最好 最优 最高 最低 历史 最良 ベスト 최고 최적"),
    ("final", "最终"),
    ("saving", "保存"),
    ("loading", "加载"),
    ("current", "当前 本轮"),
    ("start", "开始"),
    ("done", "完成 结束"),
    ("results", "结果 效果"),
    ("model", "模型"),
    ("size", "大小 数量 样本数"),
    ("duration", "耗时 用时 时间"),
    ("improved", "提升 下降 降低 改善"),
    ("of", "的 上 在 中 个 次 值 の データ"),
    ("#", "第"),
    ("=", "为 是"),
];

/// The longest term that `text` starts with, and its English.
pub fn chinese_term(text: &[u8]) -> Option<(&'static str, &'static str)> {
    static ALL: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
        let mut all: Vec<_> = super::entries(TERMS).map(|(english, term)| (term, english)).collect();
        all.sort_by_key(|(term, _)| std::cmp::Reverse(term.len()));
        all
    });
    let head = text.first_chunk::<3>().filter(|head| !head[0].is_ascii())?;
    ALL.iter()
        .copied()
        .find(|(term, _)| term.as_bytes().first_chunk() == Some(head) && text.starts_with(term.as_bytes()))
}

fn with_whole_words(name: &str) -> Cow<'_, str> {
    static ALL: LazyLock<FxHashMap<&str, &str>> =
        LazyLock::new(|| super::entries(WHOLE_WORDS).map(|(english, word)| (word, english)).collect());
    let is_gap = |c: char| !c.is_alphabetic();
    let english = |word: &str| ALL.get(word.to_lowercase().as_str()).copied();
    if !name.split(is_gap).any(|word| english(word).is_some()) {
        return name.into();
    }
    let translate = |piece: &str| {
        let word = piece.trim_end_matches(is_gap);
        [english(word).unwrap_or(word), &piece[word.len()..]].concat()
    };
    name.split_inclusive(is_gap).map(translate).collect::<String>().into()
}

/// The name with each known term as an English word between spaces.
pub fn in_english(name: &str) -> Cow<'_, str> {
    let translated = with_whole_words(name);
    if translated.is_ascii() {
        return translated;
    }
    let name = &*translated;
    let (mut english, mut rest) = (String::new(), name);
    while let Some(first) = rest.chars().next() {
        let term = chinese_term(rest.as_bytes());
        match term {
            // In a longer name a particle says nothing.
            Some((term, "of")) if term != name => english.push(' '),
            Some((_, word)) => english.extend([" ", word, " "]),
            None => english.push(first),
        }
        rest = &rest[term.map_or(first.len_utf8(), |(term, _)| term.len())..];
    }
    english.into()
}

//! The parts of a request that some servers refuse, and that a call can do without.
//!
//! No table of servers stays true, so we ask for the best form and learn from the refusal.

/// Ordered so that a refusal which names several is blamed on the likeliest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feature {
    /// `stream_options`. Without it, a server may report no usage.
    StreamUsage,
    /// The usual limit on output. Its fallback is `max_completion_tokens` for OpenAI, and a lower default for Anthropic.
    MaxTokens,
    /// An effort given as a level. Older models take a budget of tokens, or only yes and no.
    EffortLevel,
    /// Asking for thinking that people can read.
    ThinkingSummary,
    JsonSchema,
    JsonMode,
    PromptCache,
    EncryptedReasoning,
    /// Sending reasoning data back. A signature stops being valid when a key moves to another account.
    ReasoningReplay,
    SystemRole,
    /// Two messages in a row from one role.
    RepeatedRoles,
    /// Call ids other than nine letters and digits.
    LongCallIds,
    /// Keywords in tool schemas beyond the basic ones.
    RichToolSchemas,
    /// Files inside a tool's result. Without it, they follow the results.
    FilesInResults,
    /// A message from the user straight after a tool's result.
    UserAfterResult,
    /// The files that tools returned before the model last spoke.
    EarlierToolFiles,
    /// Those that they have returned since.
    LatestToolFiles,
}

impl Feature {
    /// Those that a refusal can name.
    const NAMED: [Self; 15] = [
        Self::FilesInResults,
        Self::UserAfterResult,
        Self::StreamUsage,
        Self::MaxTokens,
        Self::EffortLevel,
        Self::ThinkingSummary,
        Self::JsonSchema,
        Self::JsonMode,
        Self::PromptCache,
        Self::EncryptedReasoning,
        Self::ReasoningReplay,
        Self::SystemRole,
        Self::RepeatedRoles,
        Self::LongCallIds,
        Self::RichToolSchemas,
    ];

    /// Lower-case words by which servers name it.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::StreamUsage => &["stream_options", "include_usage"],
            Self::MaxTokens => &["max_tokens"],
            Self::EffortLevel => {
                &["adaptive", "effort", "thinking level", "thinking_level", "thinkinglevel", "think value"]
            }
            Self::ThinkingSummary => &["summar", "display"],
            Self::JsonSchema => &["format", "schema", "grammar", "structured", "output_config", "json mode", "mime"],
            Self::JsonMode => &["format", "json_object", "grammar", "structured", "json mode", "mime"],
            Self::PromptCache => &["cache_control", "prompt_cache_key"],
            Self::EncryptedReasoning => &["encrypted content is not supported", "'include'", "reasoning.encrypted"],
            Self::ReasoningReplay => &["signature", "thinking", "reasoning", "encrypted", "extra_content"],
            Self::SystemRole => &["system role", "developer instruction", "support 'system'"],
            Self::RepeatedRoles => &["alternate", "alternating", "successive user", "consecutive"],
            Self::LongCallIds => &["length of 9", "length 9"],
            Self::RichToolSchemas => &["schema", "parameters", "grammar"],
            Self::FilesInResults => &["multimodal function response"],
            Self::UserAfterResult => &["'user' after role 'tool'"],
            Self::EarlierToolFiles | Self::LatestToolFiles => &[],
        }
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FeatureSet(pub(crate) u32);

impl FeatureSet {
    fn contains(self, feature: Feature) -> bool {
        self.0 & feature.bit() != 0
    }

    fn insert(&mut self, feature: Feature) {
        self.0 |= feature.bit();
    }
}

/// What one call has learnt about its server.
#[derive(Debug)]
pub(crate) struct Negotiation {
    refused: FeatureSet,
    /// What the latest request holds.
    used: FeatureSet,
}

impl Negotiation {
    pub(crate) fn new(refused: FeatureSet) -> Self {
        Self { refused, used: FeatureSet::default() }
    }

    /// Whether the request that is being written may hold `feature`. Ask only if it then will.
    pub(crate) fn allows(&mut self, feature: Feature) -> bool {
        let allowed = !self.refused.contains(feature);
        if allowed {
            self.used.insert(feature);
        }
        allowed
    }

    /// Gives up the feature that `complaint` (in lower case) names, if the request held one.
    pub(crate) fn give_up_named(&mut self, complaint: &str) -> bool {
        let named = |feature: &Feature| feature.names().iter().any(|name| has_word(complaint, name));
        let Some(feature) = Feature::NAMED.into_iter().filter(|feature| self.used.contains(*feature)).find(named)
        else {
            return false;
        };
        self.give_up(feature)
    }

    /// Gives up the earlier files from tools or, if the request held none, the latest.
    pub(crate) fn give_up_tool_files(&mut self) -> bool {
        self.give_up(Feature::EarlierToolFiles) || self.give_up(Feature::LatestToolFiles)
    }

    fn give_up(&mut self, feature: Feature) -> bool {
        if !self.used.contains(feature) {
            return false;
        }
        self.refused.insert(feature);
        self.used = FeatureSet::default();
        true
    }

    pub(crate) fn asked_for_json(&self) -> bool {
        self.used.contains(Feature::JsonSchema) || self.used.contains(Feature::JsonMode)
    }

    /// Gives up structured output in all its forms, if the request asked for it.
    pub(crate) fn give_up_json(&mut self) -> bool {
        if !self.asked_for_json() {
            return false;
        }
        self.refused.insert(Feature::JsonSchema);
        self.refused.insert(Feature::JsonMode);
        self.used = FeatureSet::default();
        true
    }

    /// The refusals that hold for later calls too. Bad reasoning data is the fault of one thread only. So is
    /// a bad file, and whatever else was given up beside one may have been blameless.
    pub(crate) fn lasting_refusals(&self) -> FeatureSet {
        if self.refused.contains(Feature::EarlierToolFiles) || self.refused.contains(Feature::LatestToolFiles) {
            return FeatureSet::default();
        }
        FeatureSet(self.refused.0 & !Feature::ReasoningReplay.bit())
    }
}

/// Whether a word of `text` starts with `name`: "format" is in "response_format", but not in "information".
fn has_word(text: &str, name: &str) -> bool {
    text.match_indices(name).any(|(at, _)| !text[..at].ends_with(char::is_alphabetic))
}

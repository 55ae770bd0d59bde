//! Where a decision model is, how to speak to it, and the questions that triage puts to it.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Ordered, Timeout};

/// A decider as the config names it.
#[derive(Clone, Debug, PartialEq)]
pub enum DeciderRef {
    /// A file that holds the settings. Whoever loads the config reads it and puts `Inline` in its
    /// place.
    File(PathBuf),
    /// The settings themselves. A bare `http(s)://` URL is read as this, with only `base_url` set.
    Inline(Box<DeciderSettings>),
}

/// A model that answers questions with probabilities.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeciderSettings {
    /// `typesafe`, `openrouter`, `openai`, `ollama` or `llama.cpp`, which imply a URL. With
    /// `base_url`, only a label.
    pub provider: Option<String>,
    /// The model's name on that server.
    pub model: Option<String>,
    /// The server's URL, such as `http://127.0.0.1:8080/v1`.
    #[serde(alias = "baseUrl")]
    pub base_url: Option<String>,
    /// The key, sent as a bearer token.
    #[serde(alias = "apiKey")]
    pub api_key: Option<String>,
    /// The environment variable that holds the key.
    #[serde(alias = "apiKeyEnv")]
    pub api_key_env: Option<String>,
    /// `systemone` (the default) for a decision model, or `logprobs` for any chat model.
    pub protocol: Option<Protocol>,
    /// Another decider, tried on failure: inline, a file, or a URL that serves the same model. It
    /// never gets this key.
    pub fallback: Option<DeciderRef>,
    /// What triage asks, and how long the decider may take.
    pub decision: DecisionSettings,
    /// The most questions in one `systemone` request. Unset: 64, and fewer if the server refuses
    /// that many.
    pub max_questions: Option<usize>,
    /// Fields added to each request body, such as `chat_template_kwargs` or `keep_alive`. `null`
    /// removes one of ours.
    pub extra_body: serde_json::Map<String, serde_json::Value>,
    /// Text added to the system message of a `logprobs` decider, such as `/no_think`.
    pub system_suffix: Option<String>,
}

/// How a decider is asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// `POST /v1/systemone`, with all questions in one request.
    #[default]
    Systemone,
    /// `POST /v1/chat/completions`, reading each answer from the probabilities of one token.
    Logprobs,
}

/// The decider's own time limit, and triage's questions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DecisionSettings {
    /// How long this decider may work on a verdict, which is cached even if it comes late. Unset:
    /// 60s.
    pub timeout: Option<Timeout>,
    /// Replaces triage's `risk` choice or `destructive` noul. Other questions are asked too, and
    /// only reported.
    pub questions: Ordered<Question>,
}

/// One question for a decider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// `noul` (is this statement true?), `choice` or `score`.
    #[serde(rename = "type")]
    pub kind: QuestionKind,
    /// The statement or question.
    pub instructions: String,
    /// For a choice, options and their descriptions; for a score, a list of levels, lowest first;
    /// for a noul, optionally what `true` and `false` mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub criteria: Option<Criteria>,
}

/// The form of a question's answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum QuestionKind {
    /// The probability that a statement is true.
    #[default]
    Noul,
    /// One of several options.
    Choice,
    /// A place on a scale.
    Score,
}

/// The possible answers to a question.
#[derive(Clone, Debug, PartialEq)]
pub enum Criteria {
    /// Options, each with an optional description.
    Options(Ordered<Option<String>>),
    /// Levels, lowest first.
    Levels(Vec<String>),
}

impl Serialize for DeciderRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::File(path) => path.serialize(serializer),
            Self::Inline(settings) => settings.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for DeciderRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrMap;

        impl<'de> Visitor<'de> for TextOrMap {
            type Value = DeciderRef;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a decider's settings, its URL, or the name of a file")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<DeciderRef, E> {
                Ok(if text.contains("://") {
                    DeciderRef::Inline(Box::new(DeciderSettings {
                        base_url: Some(text.into()),
                        ..Default::default()
                    }))
                } else {
                    DeciderRef::File(text.into())
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<DeciderRef, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(DeciderRef::Inline)
            }
        }

        deserializer.deserialize_any(TextOrMap)
    }
}

impl JsonSchema for DeciderRef {
    fn schema_name() -> Cow<'static, str> {
        "DeciderRef".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<DeciderSettings>()] })
    }
}

impl Serialize for Criteria {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Options(options) => options.serialize(serializer),
            Self::Levels(levels) => levels.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Criteria {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct MapOrList;

        impl<'de> Visitor<'de> for MapOrList {
            type Value = Criteria;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of options or a list of levels")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Criteria, A::Error> {
                Deserialize::deserialize(MapAccessDeserializer::new(map)).map(Criteria::Options)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Criteria, A::Error> {
                Deserialize::deserialize(SeqAccessDeserializer::new(list)).map(Criteria::Levels)
            }
        }

        deserializer.deserialize_any(MapOrList)
    }
}

impl JsonSchema for Criteria {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Criteria".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["object", "array"],
            "additionalProperties": { "type": ["string", "null"] },
            "items": { "type": "string" },
        })
    }
}

/** The ways to run a strategy: on a `Chat`, on a `LanguageModel`, or on a `Prompt`. */
export { chat, type CompactingChat, type Controls } from "./chat.js"
export { layer } from "./layer.js"
export type { ChatOptions, LayerOptions } from "./options.js"
export { compact, type CompactOptions, prepare, type PrepareOptions, type Preview, preview } from "./prompt.js"
export type { WarningKind, WarningOptions } from "./warnings.js"

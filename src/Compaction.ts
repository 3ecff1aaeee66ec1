/** The ways to run a strategy: on a `Chat`, on a `LanguageModel`, or on a `Prompt`. */
export { chat, type CompactingChat, type Controls } from "./internal/turn/chat.js"
export { type Chats, chats, type ChatsOptions } from "./internal/turn/chats.js"
export { layerToolkit, toolkit } from "./internal/turn/compactTool.js"
export { layer } from "./internal/turn/layer.js"
export type { CompactNowOptions } from "./internal/turn/compactNow.js"
export type { ChatOptions, LayerOptions } from "./internal/turn/options.js"
export {
  compact,
  type CompactOptions,
  prepare,
  type PrepareOptions,
  type Preview,
  preview
} from "./internal/turn/prepare.js"
export type { WarningKind, WarningOptions } from "./internal/turn/warnings.js"
export type { CacheOptions } from "./internal/providers/request.js"

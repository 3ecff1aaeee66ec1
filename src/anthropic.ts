export * from "./native/AnthropicCompaction.js"
export * as AnthropicCompaction from "./native/AnthropicCompaction.js"

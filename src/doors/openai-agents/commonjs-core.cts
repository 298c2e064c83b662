// The CommonJS build of the SDK. A bundler follows these names, and so gives the copy that is in the bundle.
export = (): object[] => [require("@openai/agents-core"), require("@openai/agents-core/utils/internal")];

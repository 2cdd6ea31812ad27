# Providers that need only a key. A server's model list is asked for, so no model is named here.
# `keys` are the usual environment variables, the first being the one to suggest.
# `urlVariable` names the address that those keys belong to, when it is set. A `*` stands for the user's own resource.
deepseek: {title: DeepSeek, baseUrl: "https://api.deepseek.com", keys: [DEEPSEEK_API_KEY]}
kimi: {title: Kimi, baseUrl: "https://api.moonshot.ai/v1", mainlandUrl: "https://api.moonshot.cn/v1", keys: [MOONSHOT_API_KEY, KIMI_API_KEY]}
kimi-plan: {title: Kimi Code Plan, vendor: kimi, baseUrl: "https://api.kimi.com/coding/v1", api: anthropic, keys: [KIMI_API_KEY]}
qwen: {title: Qwen 通义千问, baseUrl: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", mainlandUrl: "https://dashscope.aliyuncs.com/compatible-mode/v1", keys: [DASHSCOPE_API_KEY]}
qwen-plan: {title: Qwen 百炼 Coding Plan, vendor: qwen, baseUrl: "https://coding-intl.dashscope.aliyuncs.com/v1", mainlandUrl: "https://coding.dashscope.aliyuncs.com/v1", keys: [BAILIAN_CODING_PLAN_API_KEY]}
glm: {title: GLM 智谱, baseUrl: "https://api.z.ai/api/paas/v4", mainlandUrl: "https://open.bigmodel.cn/api/paas/v4", keys: [ZAI_API_KEY, ZHIPUAI_API_KEY]}
glm-plan: {title: GLM 智谱 Coding Plan, vendor: glm, baseUrl: "https://api.z.ai/api/coding/paas/v4", mainlandUrl: "https://open.bigmodel.cn/api/coding/paas/v4", keys: [ZAI_API_KEY, ZHIPUAI_API_KEY]}
doubao: {title: Doubao 豆包, baseUrl: "https://ark.cn-beijing.volces.com/api/v3", keys: [ARK_API_KEY]}
minimax: {title: MiniMax, baseUrl: "https://api.minimax.io/v1", mainlandUrl: "https://api.minimaxi.com/v1", keys: [MINIMAX_API_KEY]}
siliconflow: {title: SiliconFlow 硅基流动, baseUrl: "https://api.siliconflow.cn/v1", internationalUrl: "https://api.siliconflow.com/v1", keys: [SILICONFLOW_API_KEY]}
openrouter: {title: OpenRouter, baseUrl: "https://openrouter.ai/api/v1", keys: [OPENROUTER_API_KEY]}
openai: {title: OpenAI, baseUrl: "https://api.openai.com/v1", api: responses, keys: [OPENAI_API_KEY], urlVariable: OPENAI_BASE_URL}
azure: {title: Azure OpenAI, baseUrl: "https://*.openai.azure.com/openai/v1", api: responses, keys: [AZURE_OPENAI_API_KEY], urlVariable: AZURE_OPENAI_ENDPOINT}
anthropic: {title: Anthropic, baseUrl: "https://api.anthropic.com/v1", api: anthropic, keys: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN], urlVariable: ANTHROPIC_BASE_URL}
gemini: {title: Gemini, baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai", keys: [GEMINI_API_KEY, GOOGLE_API_KEY]}
ollama: {title: Ollama, baseUrl: "http://localhost:11434/v1"}
lmstudio: {title: LM Studio, baseUrl: "http://localhost:1234/v1"}
vllm: {title: vLLM, baseUrl: "http://localhost:8000/v1"}
llamacpp: {title: llama.cpp, baseUrl: "http://localhost:8080/v1"}

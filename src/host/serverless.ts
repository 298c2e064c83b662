/** AWS Lambda and what runs on it, Vercel, Google Cloud Run and Azure Functions. */
const PLATFORMS = ["AWS_LAMBDA_FUNCTION_NAME", "VERCEL", "K_SERVICE", "FUNCTIONS_WORKER_RUNTIME"];

/** Whether this process may be frozen or ended as soon as it has replied. */
export const isServerless = (env: NodeJS.ProcessEnv = process.env): boolean => PLATFORMS.some((name) => env[name]);

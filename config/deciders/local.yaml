# A decider for ../routing.yaml: any chat model whose server returns log probabilities.

base_url: http://127.0.0.1:8081/v1
model: smollm3
protocol: logprobs                       # or `systemone`, for a decision model
fallback: http://127.0.0.1:8082/v1       # the same model on a second server

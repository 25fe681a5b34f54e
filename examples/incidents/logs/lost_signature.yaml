interactions:
- request:
    body: '{"max_tokens":2048,"messages":[{"role":"user","content":"What is the plan?"}],"model":"claude-sonnet-4-6","stream":true,"thinking":{"type":"enabled","budget_tokens":1024},"tools":[{"name":"read","input_schema":{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}},{"name":"write","input_schema":{"type":"object","properties":{"path":{"type":"string"},"text":{"type":"string"}}}}]}'
    headers:
      anthropic-version:
      - '2026-10-21'
      content-type:
      - application/json
      x-stainless-retry-count:
      - '0'
    method: POST
    uri: https://api.anthropic.com/v1/messages
  response:
    body:
      string: 'event: message_start

        data: {"type":"message_start","message":{"model":"claude-sonnet-4-6","id":"msg_01wRY9c7MEY7FZRogQDCtk9m","type":"message","role":"assistant","content":[],"stop_reason":null,"stop_sequence":null,"stop_details":null,"usage":{"input_tokens":618,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"cache_creation":{"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":0},"output_tokens":1,"service_tier":"standard","inference_geo":"global"}}           }


        event: content_block_start

        data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}               }


        event: ping

        data: {"type": "ping"}


        event: content_block_delta

        data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"It
        "}     }


        event: content_block_delta

        data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"is
        in a f"}            }


        event: content_block_delta

        data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"ile."}}


        event: content_block_delta

        data: {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"ErMBCkYIkq7Zr2VxatQAbDbxg4+n7cr1BxegJSMpoYY0VGoZpuwEr0Ql6177orQ9aVdRES7ZyfkbobRukq7Zr2Vx1s+IqfgWEumsVKot2gUe+hAyQ6fiBcRdZqsieyheo8h7/LWhuXECbba8XPGjrXVFkq7Zr2VxWPASxvU5lTMyjQ2Q4JGp/7HZONcbDK7LQOyR9fhqJVFgITgYszJ0uLD6ARoAPPIikq7Zr2Vx2HrOA0QO7C4YAQ=="}}


        event: content_block_stop

        data: {"type":"content_block_stop","index":0 }


        event: content_block_start

        data: {"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"toolu_017ggV36rfPM1JbQWiK6gtQe","name":"read","input":{},"caller":{"type":"direct"}}       }


        event: content_block_delta

        data: {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":""}           }


        event: content_block_delta

        data: {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"pat"}     }


        event: content_block_delta

        data: {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"h\":"}            }


        event: content_block_delta

        data: {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"
        \"plan.md"}}


        event: content_block_delta

        data: {"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"\"}"}         }


        event: content_block_stop

        data: {"type":"content_block_stop","index":1 }


        event: message_delta

        data: {"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null,"stop_details":null},"usage":{"input_tokens":618,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"output_tokens":54}     }


        event: message_stop

        data: {"type":"message_stop" }


        '
    headers:
      content-type:
      - text/event-stream; charset=utf-8
    status:
      code: 200
      message: OK
- request:
    body: '{"max_tokens":2048,"messages":[{"role":"user","content":"What is the plan?"},{"role":"assistant","content":[{"signature":"","thinking":"It
      is in a file.","type":"thinking"},{"id":"toolu_017ggV36rfPM1JbQWiK6gtQe","caller":{"type":"direct"},"input":{"path":"plan.md"},"name":"read","type":"tool_use"}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_017ggV36rfPM1JbQWiK6gtQe","content":"The
      contents of plan.md"}]}],"model":"claude-sonnet-4-6","stream":true,"thinking":{"type":"enabled","budget_tokens":1024},"tools":[{"name":"read","input_schema":{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}},{"name":"write","input_schema":{"type":"object","properties":{"path":{"type":"string"},"text":{"type":"string"}}}}]}'
    headers:
      anthropic-version:
      - '2026-10-21'
      content-type:
      - application/json
      x-stainless-retry-count:
      - '0'
    method: POST
    uri: https://api.anthropic.com/v1/messages
  response:
    body:
      string: '{"type":"error","error":{"type":"invalid_request_error","message":"messages.1.content.0:
        Invalid `signature` in `thinking` block"},"request_id":"req_01zWrHDiL6CbFqeUzenhGD6o"}'
    headers:
      content-type:
      - application/json
    status:
      code: 400
      message: Bad Request
version: 1

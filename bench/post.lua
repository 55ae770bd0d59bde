-- Posts the body in the file named by the first argument, with each @N@ replaced by a number that never repeats.
-- The second argument starts the numbering, and the third is the key.
local parts, number = {}, 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for part in (file:read("*a") .. "@N@"):gmatch("(.-)@N@") do
    parts[#parts + 1] = part
  end
  number = tonumber(args[2])
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Authorization"] = "Bearer " .. args[3]
end

function request()
  number = number + 1
  return wrk.format("POST", nil, nil, table.concat(parts, number))
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("RESULT %d %d %d %d %d", summary.requests, summary.duration, latency:percentile(50),
    latency:percentile(99), failed))
end

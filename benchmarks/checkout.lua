-- For wrk: new customers with five features. Those who buy are reported at once, and the rest stay silent.
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = "Bearer " .. os.getenv("INCENTIVA_TOKEN")
local threads, buyers = {}, {}
offers, outcomes, refused = 0, 0, 0

function setup(thread) table.insert(threads, thread) end

function init(arguments)
  math.randomseed(tonumber(arguments[1]))
  is_reporting = arguments[2] == "outcomes"
end

function request()
  local buyer = table.remove(buyers)
  if buyer then
    return wrk.format(nil, "/v1/outcomes", nil, '{"offer_id":"' .. buyer .. '","choice":"buy"}')
  end
  local body = '{"person":"c%06d%06d","features":{"age":%d,"spend":%.2f,"visits":%d,"segment":"s%d","channel":"c%d"}}'
  local r = math.random
  return wrk.format(nil, "/v1/offers", nil, body:format(r(999999), r(999999), r(18, 80), 200 * r(), r(9), r(4), r(3)))
end

function response(status, _, body)
  local payment = body:match('"buy": ?"([%d.]+)"')
  if status ~= 200 and status ~= 201 then
    refused = refused + 1
  elseif not payment then
    outcomes = outcomes + 1
  else
    offers = offers + 1
    if is_reporting and math.random() < 1 / (1 + math.exp(2 - 0.12 * tonumber(payment))) then
      table.insert(buyers, body:match('"offer_id": ?"([^"]+)"'))
    end
  end
end

function done(summary, latency)
  local seconds, thread, errors = summary.duration / 1e6, threads[1], summary.errors
  print(
    thread:get("offers") / seconds, thread:get("outcomes") / seconds,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    thread:get("refused") + errors.connect + errors.read + errors.write + errors.timeout
  )
end

-- wrk script, for one thread: sends the requests of the file named after "--", which are
-- separated by NUL bytes, and starts over at the end.
local requests, count, sent = {}, 0, 0

function init(args)
    local file = assert(io.open(args[1], "rb"))
    for text in file:read("*a"):gmatch("[^%z]+") do
        count = count + 1
        requests[count] = text
    end
    file:close()
end

function request()
    sent = sent + 1
    return requests[(sent - 1) % count + 1]
end

function done(summary, latency)
    local errors = summary.errors
    print(table.concat({
        "RESULT", summary.requests, errors.status, summary.requests * 1e6 / summary.duration,
        latency:percentile(99) / 1000, errors.connect + errors.read + errors.write + errors.timeout,
    }, " "))
end

-- What the scripted model does both in the chat and in `hypex run`.
local calls, text = require("support.calls"), require("text")

local M = {}

-- Has the model read `count` files, one a step. The result asserts that it got them all.
function M.read_in_steps(world, count)
  world:write(text.project(count))
  for number = 1, count do
    world:calls(calls.read(text.source_path(number)))
  end
  return function()
    local results = world:results()
    for number = 1, count do
      assert(results[number]:find(("def entry_%d()"):format(number), 1, true), results[number])
    end
  end
end

return M

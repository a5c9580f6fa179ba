-- nvim -l bench/run.lua [PATTERN]: runs each path of bench/*_bench.lua at each of its sizes, in a fresh world.
local here = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h")
package.path = ("%s/?.lua;%s/../tests/?.lua;%s"):format(here, here, package.path)
vim.env.HYPEX_TEST_TIMEOUT_MS = vim.env.HYPEX_TEST_TIMEOUT_MS or "120000"

local World = require("support.world")
World.HOST = vim.fs.abspath(vim.env.HYPEX_BENCH_HOST or World.ROOT .. "/target/release/hypex")

local seed = tonumber(vim.env.SEED) or os.time() % 100000
io.write(("Neovim %s, seed %d. Milliseconds, unless the name says otherwise.\n"):format(vim.version(), seed))

local function run(path)
  local columns = {}
  for index, size in ipairs(path.sizes) do
    math.randomseed(seed + index)
    local world = World.new()
    local passed, figures = xpcall(path.measure, debug.traceback, world, size)
    assert(passed, passed or figures .. "\n" .. world:describe())
    world:destroy()
    columns[index] = figures
  end
  io.write(("\n%-44s%10d%10d\n"):format(("%s, by %s"):format(path.name, path.unit), unpack(path.sizes)))
  for row, figure in ipairs(columns[1]) do
    local usual, large = figure[2], columns[2][row][2]
    io.write(("  %-42s%10.1f%10.1f%8.1fx\n"):format(figure[1], usual, large, large / math.max(usual, 0.05)))
  end
  io.flush()
end

for _, file in ipairs(vim.fn.glob(here .. "/*_bench.lua", true, true)) do
  for _, path in ipairs(dofile(file)) do
    if path.name:find(arg[1] or "", 1, true) then
      run(path)
    end
  end
end

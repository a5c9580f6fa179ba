local suite = require("support.suite")
local test, equal, contains, lacks = suite.test, suite.equal, suite.contains, suite.lacks

local model_server = dofile(require("support.world").ROOT .. "/scripts/lib/model_server.lua")

-- A site on loopback. It gives its address, its host and port, and the heads of its requests.
local function site(pages)
  local heads = {}
  local url = model_server
    .start(function(request)
      table.insert(heads, request.head)
      return pages[request.head:match("^GET ([^ ?]*)")] or { status = 404, body = "" }
    end)
    :gsub("/v1$", "")
  return url, url:match("//(.*)"), heads
end

local function fetch(url, offset)
  return { "web_fetch", { url = url, offset = offset } }
end

local function search(query)
  return { "web_search", { query = query } }
end

local function redirect(url)
  return { status = 302, header = "Location: " .. url, body = "" }
end

test("a page comes as bounded Markdown", function(world)
  local url, host = site({
    ["/docs/a"] = {
      body = "<title>A &amp; B</title><nav>Menu</nav><main><h1>Hi</h1><script>x()</script><a href=b>Next</a><pre><code>1 &lt; 2</code></pre></main>",
    },
    ["/latin"] = { header = "Content-Type: text/plain; charset=ISO-8859-1", body = "caf\233" },
    ["/long"] = { header = "Content-Type: text/plain", body = ("é"):rep(20000) .. "END" },
    ["/deep"] = { body = ("<span>"):rep(3000) .. "bottom" },
    ["/pdf"] = { header = "Content-Type: application/pdf", body = "%PDF" },
    ["/loop"] = redirect("/loop"),
  })
  world:open({ options = { run_mode = "auto", web = { allowed_hosts = { host } } } })
  local results = {
    world:run(unpack(vim.tbl_map(function(path)
      return fetch(url .. path)
    end, { "/docs/a", "/latin", "/long", "/deep", "/pdf", "/loop", "/gone" }))),
  }
  equal(results[1]:match("\n(.*)"), ("Title: A & B\n\n# Hi\n\n[Next](%s/docs/b)\n\n```\n1 < 2\n```"):format(url))
  for index, part in ipairs({ "café", "offset=30000", "bottom", "application/pdf", "more than 5 times", "404" }) do
    contains(results[index + 1], part)
  end
  contains(world:run(fetch(url .. "/long", 30000)), "éEND")
end)

test("a local address is refused in any spelling and after a redirect, unless the settings allow it", function(world)
  local private, private_host, reached = site({ ["/"] = { body = "private" } })
  local port = private_host:match(":%d+")
  local url, host = site({ ["/number"] = redirect(private), ["/name"] = redirect("http://localhost" .. port) })
  world:open({ options = { run_mode = "auto", web = { allowed_hosts = { host } } }, env = { http_proxy = private } })
  for _, address in ipairs({
    private,
    "http://localhost" .. port,
    "http://2130706433" .. port,
    "http://[::ffff:127.0.0.1]" .. port,
    url .. "/number",
    url .. "/name",
  }) do
    contains(world:run(fetch(address)), "private or local address")
  end
  contains(world:run(fetch("file:///etc/hostname")), "no http or https URL")
  equal(reached, {})
end)

test("a URL runs unasked only if the user wrote it, and any other asks once a host", function(world)
  local other, other_host, reached = site({ ["/"] = { body = "other" } })
  local url, host =
    site({ ["/a"] = { body = "page" }, ["/away"] = redirect(other:gsub("127.0.0.1", "localhost") .. "/") })
  world:open({
    options = { run_mode = "plan", web = { allowed_hosts = { host, (other_host:gsub("127.0.0.1", "localhost")) } } },
  })
  world:calls(fetch(url .. "/a#top"))
  world:turn(("See (%s/a).\n```\n%s/quoted\n```"):format(url, url))
  contains(world:results()[1], "page")
  for _, path in ipairs({ "/quoted", "/a?leak=1" }) do
    equal(world:propose(fetch(url .. path)).title, "Fetch from " .. host)
    world:see(url .. path)
    world:answer(path == "/quoted" and "n" or "y")
    world:finish()
  end
  contains(world:run(fetch(url .. "/away")), "redirects to another host")
  equal({ #world:events("HypexApproval"), reached }, { 2, {} })
end)

local function results_page(target)
  return ([[<div class="result result--ad"><a class="result__a" href="https://ad.example">Ad</a></div>
    <div class="result"><a class="result__a" href="//duckduckgo.com/l/?uddg=%s&amp;rut=1">The <b>Title</b></a>
    <a class="result__snippet">Some &amp; more</a></div>]]):format(vim.uri_encode(target, "rfc2396"))
end

test("a search asks once a workspace, and what it returns can be fetched unasked", function(world)
  local pages = { ["/found"] = { body = "the page" } }
  local url, host, heads = site(pages)
  pages["/html"] = { body = results_page(url .. "/found?a=1&b=2") }
  local setup = { options = { web = { search_url = url .. "/html", allowed_hosts = { host } } } }
  world:open(setup)
  equal({ world:propose(search("a&b c")).title, heads }, { "Search the web at " .. host, {} })
  world:see("a&b c")
  world:answer("y")
  world:finish()
  equal(world:results(), { "The Title\n" .. url .. "/found?a=1&b=2\nSome & more" })
  contains(heads[1], "GET /html?q=a%26b+c ")
  world:quit()
  world:open(setup)
  contains(world:run(fetch(url .. "/found?a=1&b=2")), "the page")
  for expected, page in pairs({
    ["No results."] = { body = '<div class="result result--no-result">None</div>' },
    ["(202 Accepted): it blocked"] = { status = 202, body = '<div class="anomaly-modal"></div>' },
    ["(200 OK): it blocked"] = { body = "<ol><li>A new layout</ol>" },
  }) do
    pages["/html"] = page
    contains(world:run(search("q")), expected)
  end
  equal(world:events("HypexApproval"), {})
end)

test("SearXNG and Brave stand in, and their failures are no empty results", function(world)
  local hit =
    { title = "T", url = "https://found.example/", content = "by searx", description = "by <strong>brave</strong>" }
  local pages = {}
  local url, _, heads = site(pages)
  for engine, answers in pairs({
    searxng = {
      ["by searx"] = { results = { hit } },
      ["No results."] = { results = {} },
      blocked = { results = {}, unresponsive_engines = { "x" } },
    },
    brave = {
      ["by brave"] = { web = { results = { hit } } },
      ["No results."] = { type = "search" },
      blocked = { type = "ErrorResponse" },
    },
  }) do
    world:open({
      options = { run_mode = "auto", web = { search = engine, search_url = url .. "/search" } },
      env = { BRAVE_API_KEY = "brave-key" },
    })
    for expected, answer in pairs(answers) do
      pages["/search"] = { body = vim.json.encode(answer) }
      contains(world:run(search("q")), expected)
    end
    (engine == "brave" and contains or lacks)(heads[#heads], "brave-key")
    world:quit()
  end
end)

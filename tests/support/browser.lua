-- Chromium, driven over its DevTools pipe.
local Editor = require("support.editor")

local Browser, Page = {}, {}
Browser.__index, Page.__index = Browser, Page

local FLAGS = [[--remote-debugging-pipe --no-sandbox --no-first-run --disable-gpu --disable-quic --disable-sync
  --disable-background-networking --disable-component-update --no-proxy-server --window-position=0,0 --window-size=1200,750]]
-- Keeps frames in their page's process, where one session reaches them. Their origin and policy stay as they are.
local ONE_PROCESS = "--disable-features=IsolateSandboxedIframes"
local LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

-- With a display, it fills that with a real window.
function Browser.start(folder, display)
  local self = setmetatable(
    { answers = {}, pages = {}, next_id = 0, input = vim.uv.new_pipe(), output = vim.uv.new_pipe() },
    Browser
  )
  local arguments = vim.list_extend(
    vim.split(FLAGS, "%s+"),
    { display and "--kiosk" or "--headless", ONE_PROCESS, LOOPBACK_ONLY, "--user-data-dir=" .. folder }
  )
  local options = {
    args = arguments,
    stdio = { nil, nil, nil, self.input, self.output },
    env = { "HOME=" .. folder, "PATH=" .. vim.env.PATH, display and "DISPLAY=" .. display },
  }
  self.process = assert(vim.uv.spawn(vim.env.HYPEX_TEST_CHROMIUM or "chromium", options, function()
    self.exited = true
  end))
  local received = ""
  self.output:read_start(function(_, bytes)
    local messages = vim.split(received .. (bytes or ""), "\0", { plain = true })
    received = table.remove(messages)
    for _, message in ipairs(messages) do
      self:receive(vim.json.decode(message, { luanil = { object = true } }))
    end
  end)
  self.downloads = folder .. "/downloads"
  self:call("Browser.setDownloadBehavior", { behavior = "allow", downloadPath = self.downloads })
  self:call("Browser.grantPermissions", { permissions = { "clipboardReadWrite", "clipboardSanitizedWrite" } })
  return self
end

function Browser:receive(message)
  local page, context = self.pages[message.sessionId or ""], vim.tbl_get(message, "params", "context")
  if message.id then
    self.answers[message.id] = message
  elseif page and context and context.auxData.isDefault and context.auxData.frameId ~= page.target then
    page.frame_context = context.id
  end
end

function Browser:call(method, parameters, session)
  self.next_id = self.next_id + 1
  local id = self.next_id
  self.input:write(vim.json.encode({ id = id, method = method, params = parameters, sessionId = session }) .. "\0")
  local answer = Editor.wait(nil, method, function()
    return self.answers[id]
  end)
  return answer.result, answer.error
end

function Browser:open(url)
  local target = self:call("Target.createTarget", { url = "about:blank" }).targetId
  local session = self:call("Target.attachToTarget", { targetId = target, flatten = true }).sessionId
  local page = setmetatable({ browser = self, target = target, session = session }, Page)
  self.pages[session] = page
  page:call("Runtime.enable")
  page:call("Page.navigate", { url = url })
  return page
end

-- Gives its path. An empty file holds the name until the download is done.
function Browser:downloaded(name)
  local path = self.downloads .. "/" .. name
  return Editor.wait(nil, "the download of " .. name, function()
    return vim.fn.getfsize(path) > 0 and path
  end)
end

function Browser:stop()
  self.input:close()
  Editor.wait(nil, "Chromium to end", function()
    return self.exited
  end)
end

function Page:call(method, parameters)
  return self.browser:call(method, parameters, self.session)
end

-- Gives nil where it throws, or the document has gone.
function Page:eval(expression, context)
  local options =
    { expression = expression, contextId = context, awaitPromise = true, returnByValue = true, userGesture = true }
  local answer = self:call("Runtime.evaluate", options)
  return answer and not answer.exceptionDetails and answer.result.value or nil
end

-- In the frame that was loaded last.
function Page:in_frame(expression)
  return self.frame_context and self:eval(expression, self.frame_context)
end

function Page:see(text)
  Editor.wait(nil, text .. " on the page", function()
    return (self:eval("document.body.innerText") or ""):find(text, 1, true)
  end)
end

function Page:see_in_frame(text)
  Editor.wait(nil, text .. " in the frame", function()
    return (
      self:in_frame("[...document.querySelectorAll('body > :not(script)')].map(node => node.textContent).join()") or ""
    ):find(text, 1, true)
  end)
end

-- With the mouse, on the first visible control with that label.
function Page:click(label, is_in_frame)
  local find = ([[(() => {
    const all = [...document.querySelectorAll(document.querySelector("dialog[open]") ? "dialog button" : "button, a")];
    const box = all.find(each => each.checkVisibility() && each.textContent == %s).getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
  })()]]):format(vim.json.encode(label))
  local x, y = unpack(Editor.wait(nil, "the control " .. label, function()
    return self[is_in_frame and "in_frame" or "eval"](self, find)
  end))
  y = y + (is_in_frame and self:eval("document.querySelector('iframe').getBoundingClientRect().y") or 0)
  for _, kind in ipairs({ "mousePressed", "mouseReleased" }) do
    self:call("Input.dispatchMouseEvent", { type = kind, x = x, y = y, button = "left", clickCount = 1 })
  end
end

-- Only where $HYPEX_TEST_PICTURES names a folder for them.
function Page:picture(name)
  if vim.env.HYPEX_TEST_PICTURES then
    local file = assert(io.open(("%s/%s.png"):format(vim.env.HYPEX_TEST_PICTURES, name), "wb"))
    file:write(vim.base64.decode(self:call("Page.captureScreenshot").data))
    file:close()
  end
end

return Browser

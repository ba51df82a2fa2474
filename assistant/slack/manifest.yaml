display_information:
  name: Threadkeep
  description: An assistant that remembers long conversations and reads long documents
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: Threadkeep
    always_online: true
  slash_commands:
    - command: /threadkeep
      description: See or erase what Threadkeep remembers here, or ask for a person
      usage_hint: memory | forget CODE | forget me | forget everything | person | assistant
      should_escape: false
  shortcuts:
    - name: Ask for a person
      type: message
      callback_id: person
      description: Put this conversation on the support desk's waiting list
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - commands
      - files:read
      - groups:history
      - groups:read
      - im:history
      - mpim:history
      - users:read
settings:
  event_subscriptions:
    bot_events:
      - app_mention
      - file_deleted
      - message.channels
      - message.groups
      - message.im
      - message.mpim
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  token_rotation_enabled: false

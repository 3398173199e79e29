# The program that lets tests call clients/ directly. It is always built under ASan and UBSan.

PROBE_OBJECTS := $(patsubst %.c,$(BUILD)/unit-obj/%.o,lua-free-tests/probe/probe.c \
	$(CORE_SOURCES) $(CLIENT_SOURCES))

.PHONY: probe
probe: $(BUILD)/probe
blackbox: probe

$(BUILD)/probe: $(PROBE_OBJECTS)
	@$(CC) -pthread $(SANITIZERS) $^ $(WORKER_LIBS) -o $@

-include $(PROBE_OBJECTS:.o=.d)

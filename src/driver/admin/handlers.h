/* The handlers behind the operators' methods, and what they share. */
#pragma once

#include <errno.h>

#include "device/device.h"
#include "run/run.h"
#include "service/call.h"
#include "service/client.h"
#include "service/json.h"
#include "service/params.h"

/* selection.c */

/* Returns whether the client may see the device: its namespace's, or any for an administrator. */
bool admin_may_see(const struct client *client, const struct device *device);

/* Returns whether the client may see the keys and addresses of this user. */
bool admin_may_inspect(const struct client *client, uid_t owner);

/* A stopping daemon has lost its devices, so it refuses the call, and true is returned. */
bool admin_refuse_if_stopping(struct call *call);

/* Returns the device that "device" names. Refuses the call for that or any earlier parameter. */
struct device *admin_device(struct call *call);

/* The same for an optional "device": returns whether the call may go on to admin_next_device(). */
bool admin_check_selection(struct call *call);

/* Walks the devices that the call selects and its client may see, as device_next() does. */
struct device *admin_next_device(struct call *call, const struct device *device);

/* Answers with an array of what `describe` makes of each selected device. */
void admin_list_devices(struct call *call, json_t *(*describe)(const struct device *device));

/* Runs a handler that has to wait in a task. It finds the call as its argument. */
void admin_in_task(struct call *call, void (*body)(void *call));

/* A device_done_fn that answers the call. */
void admin_answer(void *call, int error, const char *reason);

/* daemon.c */
void daemon_note_start(void);
void daemon_hello(struct call *call);
void daemon_status(struct call *call);
void daemon_methods(struct call *call);
void daemon_reload(struct call *call);
void daemon_set_log_level(struct call *call);
void daemon_subscribe(struct call *call);

/* runs.c */
void runs_hold(struct call *call);
void runs_stop_daemon(struct call *call);
void runs_join(struct call *call);
void runs_keep(struct call *call);
void runs_unreached(struct call *call);
void runs_end(struct call *call);
void runs_forget(void);

/* Returns the run that the caller holds, else the one that it has joined, else NULL. */
struct run *runs_of_call(struct call *call);

/* explanations.c */
void explain_list(struct call *call);
void explain_report(struct call *call);

/* devices.c */
void dev_list(struct call *call);
void dev_query(struct call *call);
void dev_reset(struct call *call);
void dev_set_netns(struct call *call);
void dev_registers(struct call *call);
void dev_forget_namespaces(void);

/* links.c */
void link_list(struct call *call);
void link_add(struct call *call);
void link_delete(struct call *call);
void gid_list(struct call *call);

/* resources.c */
void resource_summary(struct call *call);
void resource_list(struct call *call);

/* statistics.c */
void stats_devices(struct call *call);
void stats_qps(struct call *call);
void stats_refresh_sysfs(struct call *call);

/* adapter.c */
void capture_start(struct call *call);
void capture_stop(struct call *call);
void fault_set(struct call *call);
void fault_set_pf(struct call *call);
void fault_raise(struct call *call);

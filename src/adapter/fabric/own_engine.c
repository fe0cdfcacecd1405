/* Runs the adapter's own engine from the loop: for a guest's queues, and the daemon's. */
#include <errno.h>
#include <sys/mman.h>

#include "engine/rdma/state.h"
#include "fabric/fabric.h"

static void notify_firmware(struct engine_host *host, const struct notice *notice)
{
    member_hear(container_of(host, struct fabric, own.host)->by_page[0], notice);
}

static void run_engine(struct agenda_task *task)
{
    struct fabric *fabric = container_of(task, struct fabric, own.task);
    struct engine *engine = fabric->own.engine;

    engine_look(engine, clock_now_ns());
    engine_poll(engine);
    if (!engine_rest(engine, false))
        agenda_schedule(&fabric->loop->agenda, task);
    else if (agenda_deadline(&engine->agenda) != UINT64_MAX)
        agenda_set_timer(&fabric->loop->agenda, &fabric->own.timer,
                         agenda_deadline(&engine->agenda));
}

static void deadline_came(struct agenda_timer *timer)
{
    member_engine(container_of(timer, struct fabric, own.timer)->by_page[0]);
}

int own_engine_start(struct fabric *fabric)
{
    struct context_status *status = mmap(NULL, sizeof(*status), PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    agenda_task_init(&fabric->own.task, run_engine);
    if (status == MAP_FAILED || !member_create(fabric, 0, status))
        return -ENOMEM;
    fabric->own.host = (struct engine_host){
        .directory = fabric->directory, .status = status, .notify = notify_firmware};
    fabric->own.timer.expired = deadline_came;
    fabric->own.engine = engine_create(&fabric->own.host, fabric->by_page[0]->id);
    return fabric->own.engine ? 0 : -ENOMEM;
}

void own_engine_stop(struct fabric *fabric)
{
    if (!fabric->by_page[0])
        return;
    fabric_detach(fabric->by_page[0]);
    agenda_cancel_task(&fabric->own.task);
    agenda_cancel_timer(&fabric->loop->agenda, &fabric->own.timer);
    engine_host_clear(&fabric->own.host);
    engine_destroy(fabric->own.engine);
}

struct engine *member_engine(struct member *member)
{
    struct fabric *fabric = member->fabric;

    if (engine_id_page(member->id) != 0)
        return NULL;
    agenda_schedule(&fabric->loop->agenda, &fabric->own.task);
    return fabric->own.engine;
}

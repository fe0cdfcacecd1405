/* Hands a vPort from the daemon to a program and back. */
#include "device/vport.h"

#include "device/vport_commands.h"
#include "device/vport_sink.h"

int vport_keep(struct device *device, struct vport *vport, struct refusal *why)
{
    int error = vport_sink_make(device, vport, why);

    vport->kept = !error;
    return error ? error : vport_sink_open(device, vport, why);
}

void vport_let_go(struct device *device, struct vport *vport)
{
    vport->kept = false;
    vport_sink_close(device, vport);
    vport_sink_free(device, vport);
}

/* RoCE may not work without the daemon's queues, so failing to make them is the function's failure.
 */
static void take_back(struct device *device, struct vport *vport)
{
    struct refusal why;

    vport_unconfigure(device, vport);
    if (vport->kept && device_function_is_up(device) && vport_sink_open(device, vport, &why))
        gdma_fail(&device->gdma, "cannot take the virtual port back: %s", why.text);
}

static int hand_over(struct device *device, struct vport *vport, uint32_t pd_id,
                     uint32_t doorbell_page, struct refusal *why)
{
    vport_sink_close(device, vport);
    int error = vport_configure(device, vport, pd_id, doorbell_page, why);

    if (error)
        take_back(device, vport);
    vport->pd_id = pd_id;
    return error;
}

int vport_claim(struct device *device, struct vport *vport, uint32_t pd_id, uint32_t doorbell_page,
                struct refusal *why)
{
    int error = 0;

    task_lock(&vport->lock);
    if (!vport->claims)
        error = hand_over(device, vport, pd_id, doorbell_page, why);
    else if (vport->pd_id != pd_id)
        error = refuse(why, -EBUSY, "port %td has the raw queues of another protection domain",
                       vport - device->vports + 1);
    vport->claims += !error;
    task_unlock(&vport->lock);
    return error;
}

void vport_release(struct device *device, struct vport *vport)
{
    task_lock(&vport->lock);
    if (!--vport->claims)
        take_back(device, vport);
    task_unlock(&vport->lock);
}

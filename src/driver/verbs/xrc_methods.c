/* The methods for XRC domains and their receive queue pairs. */
#include "verbs/request.h"

#include <fcntl.h>

int serve_xrcd_open(struct verb_request *request)
{
    bool has_file = param_flag(request->params, "file");
    int flags = (param_flag(request->params, "create") ? O_CREAT : 0) |
                (param_flag(request->params, "exclusive") ? O_EXCL : 0);
    struct xrcd *xrcd;
    int error = request_check(request);

    if (error)
        return error;
    int file = has_file ? call_take_fd(request->call, 0) : -1;

    if (has_file && file < 0)
        return refuse(&request->why, -EMFILE, "the file's descriptor did not reach the daemon");
    error = xrcd_open(request->context, file, flags, &xrcd, &request->why);
    return error
               ? error
               : request_answer_created(request, &xrcd->object,
                                        json_pack("{sI}", "xrcd", (json_int_t)xrcd->object.handle));
}

static int answer_target(struct verb_request *request, struct qp *qp)
{
    return request_answer_created(request, &qp->object,
                                  json_pack("{sI sI si}", "qp", (json_int_t)qp->object.handle,
                                            "qp_num", (json_int_t)qp->number, "qp_state",
                                            qp->attributes.qp_state));
}

int serve_xrcd_create_qp(struct verb_request *request)
{
    struct xrcd *xrcd = request_object(request, "xrcd", OBJECT_XRCD);
    struct qp *qp;
    int error = request_check(request);

    if (error || (error = xrc_create_target(xrcd, &qp, &request->why)))
        return error;
    return answer_target(request, qp);
}

int serve_xrcd_open_qp(struct verb_request *request)
{
    struct xrcd *xrcd = request_object(request, "xrcd", OBJECT_XRCD);
    uint32_t number = param_u32(request->params, "qp_num");
    struct qp *qp;
    int error = request_check(request);

    if (error || (error = xrc_open_target(xrcd, number, &qp, &request->why)))
        return error;
    return answer_target(request, qp);
}

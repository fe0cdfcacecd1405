"""Fails a transfer, and then crashes, with a handler that was set between opening and registering."""
import ctypes
import faulthandler
import mmap

from pyverbs import enums
from pyverbs.addr import AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, SendWR

context = Context(name="rnic0")
faulthandler.enable()
pd, cq = PD(context), CQ(context, 4)
qp = QP(pd, QPInitAttr(qp_type=enums.IBV_QPT_RC, scq=cq, rcq=cq, cap=QPCap()))
path = QPAttr()
path.dest_qp_num = qp.qp_num
path.ah_attr = AHAttr(is_global=1, gr=GlobalRoute(dgid=context.query_gid(1, 0)))
qp.to_rts(path)

memory = mmap.mmap(-1, mmap.PAGESIZE)
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
region = MR(pd, mmap.PAGESIZE, 0, address=address)
ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), mmap.PAGESIZE, 0)
qp.post_send(SendWR(num_sge=1, sg=[SGE(address, mmap.PAGESIZE, region.lkey)]))
while not (completions := cq.poll()[1]):
    pass
print("protection error:", completions[0].status == enums.IBV_WC_LOC_PROT_ERR, flush=True)
memory[0] = 1
